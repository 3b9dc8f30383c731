"""`patency emulate` and `patency calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.progress import Progress
from rich.text import Text

from patency.cli.connecting import find, working_here
from patency.cli.terminal import assigned, emit, messages, table
from patency.client import Study
from patency.files import read_bytes
from patency.findings import CurvesResult, Job
from patency.replies import StudyState
from patency.settings import Settings


def emulate(
    reference: str, signals: Sequence[str], method: str, save: Path | None, as_json: bool
) -> None:
    study = _gathered(reference)
    _see_through(study, study.emulate(signals, method=method), save, as_json)


def calibrate(
    reference: str,
    observed: Path,
    headings: Sequence[str],
    save: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    columns = assigned(headings)
    read_bytes(observed)  # so that a mistyped name is refused before the runs, not after
    study = _gathered(reference)
    _see_through(study, study.calibrate(observed, columns=columns, **options), save, as_json)


def _gathered(reference: str) -> Study:
    """In the local home, a study file is first run to its end."""
    if Settings.from_environment().url or not reference.lower().endswith(".toml"):
        return find(reference)
    from patency.cli.run import run_to_the_end

    study = run_to_the_end(Path(reference))
    if study.state is StudyState.RUNNING:
        raise KeyboardInterrupt
    return find(study.id)


def _see_through(study: Study, job: Job, save: Path | None, as_json: bool) -> None:
    console = messages()
    with (
        working_here(job.id),
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task(job.kind, total=1)
        if job.reason and Settings.from_environment().url:
            console.print(job.reason)
        job = study.wait_for(job, lambda now: bar.update(task, completed=now.progress or 0))
    assert job.result is not None
    emit(job, _summary(job.id, job.result), as_json)
    if save:
        study.save_emulator(job, save)
    if not (settings := Settings.from_environment()).url:
        study.export(page := settings.report_of(study.id))
        console.print(f"Report: {page}")


def _summary(job_id: str, result: CurvesResult) -> RenderableType:
    errors = table(
        "signal",
        "method",
        "left-out RMS error",
        title=f"Emulator {job_id}, from {result.runs} runs",
    )
    for name, checks in result.signals.items():
        errors.add_row(Text(name), checks.method, f"{checks.errors[checks.method] ** 0.5:.2g}")
    if result.subject is None:
        return errors
    rows = table(
        "", "median", "90% interval", "least squares", "R-hat", "ESS", title="Calibrated subject"
    )
    remarks = []
    for name, each in result.subject.parameters.items():
        numbers = f"{each.median:.4g}", each.interval, f"{each.estimate:.4g}"
        rows.add_row(Text(name), *numbers, f"{each.r_hat:.2f}", f"{each.ess:.0f}")
        remarks += [Text(f"{name}: {each.remark}", "yellow")] * bool(each.remark)
    return Group(errors, rows, *remarks)
