"""Studies and trials as users see them: the replies of the HTTP interface and of the client."""

from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from patency.parameters import Design
from patency.spec import Simulator, StudySpec
from patency.trial import Outputs, TrialState


class StudyState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    CANCELLED = "cancelled"


class View(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @classmethod
    def of(cls, row: Any) -> Self:
        """From a row of the database."""
        return cls.model_validate(row._asdict())


class TrialView(View):
    """One design and what became of it."""

    number: int
    state: TrialState
    parameters: Design
    outputs: Outputs | None
    """Null stands for NaN or infinity."""
    feasible: bool | None
    """Whether every output is within its limits; null unless the trial is complete."""
    failure: str | None
    """Why the trial failed or was lost."""
    imported: bool
    attempt: int
    """How many times it has been handed out."""
    progress: float | None
    """From 0 to 1, while it runs, if its simulator says."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    lease_expires_at: datetime | None


class ModelView(View):
    """The latest fit of the emulator and the classifier."""

    trials: int
    """How many trials it learned from."""
    fitted_at: datetime | None
    current: bool
    """False while a refit is due."""
    noisy: list[str]
    """The outputs that it takes to differ from run to run."""


class StudyView(StudySpec):
    """A study's terms and its progress."""

    id: str
    state: StudyState
    reason: str | None
    """Why the study is paused, finished, waiting or short of a worker."""
    counts: dict[TrialState, int]
    spent: int
    """Trials that have used up budget: all but the queued, the cancelled and the imported."""
    imported: int
    """Runs that were made elsewhere. They are among the `counts`."""
    best: TrialView | None
    """The best feasible trial within the present bounds; under noise, the best by the model.
    Null for a study of several objectives."""
    pareto: list[TrialView]
    """For such a study, the feasible trials that no other beats in every objective."""
    nearest_miss: TrialView | None
    """While nothing is feasible, the trial that is least past its limits."""
    latest_failure: TrialView | None
    """The failed or lost trial with the highest number."""
    model: ModelView
    seconds_left: float | None
    """While it runs, an estimate from how long its latest trials took."""
    created_at: datetime

    @property
    def recommended(self) -> list[TrialView]:
        """The best trial alone, or the Pareto front."""
        return [self.best] if self.best else self.pareto

    @property
    def foremost(self) -> TrialView | None:
        """The one trial to show or to set out from: recommended or, failing that, nearest."""
        return next(iter(self.recommended), self.nearest_miss)

    @cached_property
    def recommended_numbers(self) -> frozenset[int]:
        return frozenset(trial.number for trial in self.recommended)

    @property
    def ended(self) -> int:
        """The trials that have used up budget and are over."""
        return self.spent - self.counts[TrialState.RUNNING]


class StudyPage(View):
    studies: list[StudyView]
    next: str | None
    """Pass as `after` for the next page; null on the last."""


class TrialPage(View):
    trials: list[TrialView]
    next: str | None
    """Pass as `after` for the next page; null on the last."""


class Answer(View):
    trials: list[TrialView]
    reason: str | None = None
    """Why there are not as many trials as were asked for."""
    retry_after: int | None = None
    """Seconds after which asking again may help; null if it will not."""


class Imported(View):
    imported: int
    skipped: int
    """Runs that the study already had, with the same design and result, and unfinished ones."""
    failed: int
    """With `out_of_bounds`, among those imported."""
    out_of_bounds: int
    notes: list[str] = []
    """What to check about the way that a table was read."""


class Pair(View):
    """One design, by both simulators."""

    trial: int
    """Its number in the study that is being confirmed."""
    parameters: Design
    original: Outputs | None
    state: TrialState
    """Of the new run."""
    confirmed: Outputs | None
    failure: str | None
    no_longer_feasible: bool
    """The new run failed, or broke a limit of the study's."""

    @property
    def verdict(self) -> str:
        if self.no_longer_feasible:
            return "NO LONGER FEASIBLE" + (f": {self.failure}" if self.failure else "")
        return "still feasible" if self.state is TrialState.COMPLETE else self.state.value


class Confirmation(View):
    id: str
    """Of the study that holds the new runs."""
    simulator: Simulator
    state: StudyState
    reason: str | None
    designs: list[Pair]


class ConfirmationList(View):
    confirmations: list[Confirmation]


class WorkerView(View):
    id: str
    name: str
    """Its host and process id."""
    slots: int
    busy: int
    simulators: dict[str, str]
    draining: bool
    started_at: datetime


class WorkerList(View):
    workers: list[WorkerView]
