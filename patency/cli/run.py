"""`patency run`: one study, from its file to its best design, in embedded mode."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from patency import logs
from patency.api.pages.study import report
from patency.cli import display, terminal
from patency.files import write_bytes
from patency.replies import StudyState, StudyView
from patency.service.records import StudyKey
from patency.service.resuming import open_study
from patency.service.studies import get_study, newest_failure
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database
from patency.storage.migrate import open_database
from patency.trial import TrialState
from patency.worker.embedded import embedded
from patency.worker.runner import Capabilities, usable_cores
from patency.worker.simulators import read_study_file

REFRESH_SECONDS = 0.1
INTERRUPTED = 130


def run_study(path: Path, *, as_json: bool, **how: Any) -> int:
    """Returns the exit code: 0 if the study finished, with some trial complete."""
    view, messages = run_to_the_end(path, explain=True, **how), terminal.messages()
    settings = Settings.from_environment()
    database, key = open_database(settings), StudyKey(view.id)
    terminal.emit(view, display.summary(view, newest_failure(database, key)), as_json)
    if view.state is StudyState.RUNNING:
        messages.print("Stopped. Run the same command to resume.")
        return INTERRUPTED
    if completed := view.counts[TrialState.COMPLETE]:
        write_bytes(page := settings.report_of(view.id), report(database, key).encode())
        messages.print(f"Report: {page}")
    if view.state is not StudyState.FINISHED:
        messages.print(f"error: the study is {view.state}: {view.reason}")
    elif not completed:
        messages.print("error: no trial completed. Mend the simulator, or add --fresh.")
    return 0 if view.state is StudyState.FINISHED and completed else 1


def run_to_the_end(
    path: Path,
    *,
    fresh: bool = False,
    same_physics: bool = False,
    slots: int | None = None,
    threads: int | None = None,
    explain: bool = False,
) -> StudyView:
    """The study is still `running` only if this was interrupted."""
    logs.configure(structured=False)
    file = read_study_file(path)
    settings = Settings.from_environment()
    database = open_database(settings)
    study = open_study(
        database, path, file.spec, file.simulator, fresh=fresh, same_physics=same_physics
    )
    key = StudyKey(study.id)
    # A file that asks for more than the cores may be feeding a cluster, and is believed.
    room = usable_cores() // (settings.ranks * (threads or 1))
    slots = max(
        1, min(slots or study.spec.parallel or min(study.parallel, room), study.spec.budget)
    )
    able = Capabilities({file.simulator: file.offer}, slots, threads, study.id)

    messages, view = terminal.messages(), get_study(database, key)
    if _is_over(view):
        if explain:
            messages.print("This study has already finished. Raise its budget, or add --fresh.")
        return view
    if view.spent:
        messages.print(f"Resuming after {view.ended} of {view.budget} trials.")
    with (
        suppress(KeyboardInterrupt),
        embedded(database, settings, able),
        display.live(messages, view) as show,
    ):
        _follow(database, key, show)
    return get_study(database, key)


def _follow(database: Database, key: StudyKey, show: display.Show) -> None:
    while True:
        try:
            view = get_study(database, key)
        except OUTAGES:
            pass  # the slots report it, and wait for it to end
        else:
            show(view)
            if _is_over(view):
                return
        time.sleep(REFRESH_SECONDS)


def _is_over(study: StudyView) -> bool:
    """Whether there is nothing to wait for: no simulation, and no last refit."""
    if study.state is StudyState.FINISHED:
        return study.model.current
    return study.state is not StudyState.RUNNING and not study.counts[TrialState.RUNNING]
