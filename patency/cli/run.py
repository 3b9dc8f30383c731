"""`patency run`: one study, from its file to its best design, in embedded mode."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from patency import logs
from patency.api.pages.study import report
from patency.cli import display, terminal
from patency.cli.options import EarlierRuns
from patency.files import read_bytes, write_bytes
from patency.replies import StudyState, StudyView
from patency.service.importing import import_table
from patency.service.records import Study, StudyKey
from patency.service.resuming import open_study
from patency.service.studies import get_study
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database
from patency.trial import TrialState
from patency.wording import imported
from patency.worker.embedded import embedded
from patency.worker.runner import Capabilities, usable_cores
from patency.worker.simulators import StudyFile, read_study_file

REFRESH_SECONDS = 0.1
INTERRUPTED = 130


@dataclass(frozen=True)
class Run:
    """A study file, and the study in the database that it stands for."""

    settings: Settings
    database: Database
    file: StudyFile
    study: Study

    @classmethod
    def open(
        cls,
        settings: Settings,
        database: Database,
        path: Path,
        *,
        fresh: bool = False,
        same_physics: bool = False,
    ) -> Self:
        logs.configure(structured=False)
        file = read_study_file(path)
        study = open_study(
            database, path, file.spec, file.simulator, fresh=fresh, same_physics=same_physics
        )
        return cls(settings, database, file, study)

    def view(self) -> StudyView:
        return get_study(self.database, StudyKey(self.study.id))

    def import_table(self, runs: EarlierRuns) -> None:
        key, content = StudyKey(self.study.id), read_bytes(runs.path)
        done = import_table(self.database, key, content, runs.encoding, runs.columns)
        terminal.messages().print(imported(done))

    def to_the_end(self, slots: int | None = None, threads: int | None = None) -> StudyView:
        """The study is still `running` only if this was interrupted."""
        if _is_over(view := self.view()):
            return view
        messages = terminal.messages()
        if view.spent:
            messages.print(f"Resuming after {view.ended} of {view.budget} trials.")
        # A file that asks for more than the cores may be feeding a cluster, and is believed.
        room = usable_cores() // (self.settings.ranks * (threads or 1))
        slots = slots or view.parallel or min(self.study.parallel, room)
        offers = {self.file.simulator: self.file.offer}
        able = Capabilities(offers, max(1, min(slots, view.budget)), threads, view.id)
        with (
            suppress(KeyboardInterrupt),
            embedded(self.database, self.settings, able),
            display.live(messages, view) as show,
        ):
            while not _is_over(view):
                time.sleep(REFRESH_SECONDS)
                with suppress(*OUTAGES):  # the slots report it, and wait for it to end
                    show(view := self.view())
        return self.view()


def run_study(run: Run, slots: int | None, threads: int | None, *, as_json: bool) -> int:
    """Returns the exit code: 0 if the study finished, with some trial complete."""
    messages = terminal.messages()
    if run.settings.url:
        messages.print("This runs here. To use the server at PATENCY_URL, `patency submit` it.")
    if run.study.state is StudyState.FINISHED:
        messages.print("This study has already finished. Raise its budget, or add --fresh.")
    view = run.to_the_end(slots, threads)
    terminal.emit(view, display.summary(view), as_json)
    if view.state is StudyState.RUNNING:
        messages.print("Stopped. Run the same command to resume.")
        return INTERRUPTED
    if completed := view.counts[TrialState.COMPLETE]:
        page = run.settings.report_of(view.id)
        write_bytes(page, report(run.database, StudyKey(view.id)).encode())
        messages.print(f"Report: {page}")
    if view.state is not StudyState.FINISHED:
        messages.print(f"error: the study is {view.state}: {view.reason}")
    elif not completed:
        messages.print("error: no trial completed. Mend the simulator, or add --fresh.")
    return 0 if view.state is StudyState.FINISHED and completed else 1


def _is_over(study: StudyView) -> bool:
    """Whether there is nothing to wait for: no simulation, and no last refit."""
    if study.state is StudyState.FINISHED:
        return study.model.current
    return study.state is not StudyState.RUNNING and not study.counts[TrialState.RUNNING]
