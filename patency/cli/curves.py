"""`patency emulate` and `patency calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.progress import Progress
from rich.text import Text

from patency.cli.connecting import Service, find
from patency.cli.options import assigned
from patency.cli.terminal import emit, messages, table
from patency.client.study import Study
from patency.files import read_bytes
from patency.findings import Job, JobList
from patency.replies import StudyState
from patency.wording import number


def emulate(
    reference: str, signals: Sequence[str], method: str, save: Path | None, as_json: bool
) -> None:
    study = _gathered(service := Service.connect(), reference)
    _see_through(service, study, study.emulate(signals, method=method), save, as_json)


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
    study = _gathered(service := Service.connect(), reference)
    _see_through(
        service, study, study.calibrate(observed, columns=columns, **options), save, as_json
    )


def _gathered(service: Service, reference: str) -> Study:
    """In the local home, a study file is first run to its end."""
    if service.home is None or not reference.lower().endswith(".toml"):
        return service.find(reference)
    from patency.cli.run import Run

    study = Run.open(service.settings, service.home, Path(reference)).to_the_end()
    if study.state is StudyState.RUNNING:
        raise KeyboardInterrupt
    return service.client.study(study.id)


def _see_through(
    service: Service, study: Study, job: Job, save: Path | None, as_json: bool
) -> None:
    console = messages()
    with (
        service.working_on(job.id, job.reason),
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task(job.kind, total=1)
        job = study.wait_for(job, lambda now: bar.update(task, completed=now.progress or 0))
    emit(job, _summary(job), as_json)
    if save:
        study.save_emulator(job, save)
    if service.home:
        study.export(page := service.settings.report_of(study.id))
        console.print(f"Report: {page}")


def show_jobs(reference: str, job_id: str | None, save: Path | None, as_json: bool) -> None:
    study = find(reference)
    if job_id:
        job = study.job(job_id)
        emit(job, _summary(job), as_json)
        if save:
            study.save_emulator(job, save)
        return
    jobs, rows = study.jobs(), table("job", "label", "started", "state")
    for each in jobs:
        started = f"{each.created_at.astimezone():%Y-%m-%d %H:%M}"
        rows.add_row(each.id, Text(each.label), started, each.state)
    emit(JobList(jobs=jobs), rows if jobs else "No job yet.", as_json)


def _summary(job: Job) -> RenderableType:
    if (result := job.result) is None:
        return Text(f"Job {job.id} is {job.state}" + (f": {job.reason}" if job.reason else ""))
    title = f"Job {job.id}: an emulator of {result.runs} runs"
    signals = table("signal", "method", "left-out RMS error", title=title)
    if subject := result.subject:
        signals.add_column("RMS misfit to the data")
    for name, checks in result.signals.items():
        misfit = subject and subject.signals[name].misfit
        errors = [checks.rms_errors[checks.method], *([] if misfit is None else [misfit])]
        signals.add_row(Text(name), checks.method, *(number(error, 2) for error in errors))
    if subject is None:
        return signals
    rows = table("", "median", "90% interval", "best fit", "R-hat", "ESS", title="The subject")
    rows.padding, remarks = (0, 1, 0, 0), []
    for name, each in subject.parameters.items():
        numbers = number(each.median, 4), each.interval, number(each.estimate, 4)
        rows.add_row(Text(name), *numbers, f"{each.r_hat:.2f}", f"{each.ess:.0f}")
        remarks += [Text(f"{name}: {each.remark}", "yellow")] * bool(each.remark)
    return Group(signals, rows, *remarks)
