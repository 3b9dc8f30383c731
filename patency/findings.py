"""What the models know, as users are given it."""

import math
from datetime import datetime
from typing import Literal

from patency.replies import View
from patency.trial import PENDING, TrialState

CONVERGED = 1.05  # R-hat
MAX_DRAWS = 100_000
MAX_OBSERVED = 20_000  # points of one signal


class Estimate(View):
    """An output without its noise, in its own units. A warped model's belief is skewed."""

    mean: float
    std: float
    low: float
    """With `high`, the central 95% interval."""
    high: float


class Prediction(View):
    outputs: dict[str, Estimate]
    probability_of_success: float
    """That a run gives a result at all."""
    probability_of_feasibility: float
    """That it succeeds and meets every limit."""


class SobolIndex(View):
    """Shares of an output's variance over the box."""

    first_order: float
    """Due to this parameter alone."""
    total: float
    """Due to it and to all its interactions."""


class LeftOut(View):
    """One trial, as predicted from all the others."""

    trial: int
    observed: float
    predicted: float
    low: float
    """With `high`, the central 95% interval, noise included."""
    high: float


class Diagnostics(View):
    """Leave-one-out checks of one output's model, with its kernel and warp held fixed."""

    rmse: float
    r_squared: float | None
    """Null if the output is constant."""
    coverage: float
    """The share of trials inside their 95% interval."""
    noise_std: float
    """At the median output; 0 unless the output is taken to be noisy."""
    trials: list[LeftOut]


class Predictions(View):
    predictions: list[Prediction]


class Sensitivity(View):
    outputs: dict[str, dict[str, SobolIndex]]
    """By output, then by parameter."""


class ModelChecks(View):
    outputs: dict[str, Diagnostics]


class Validation(View):
    """How well one signal is emulated, with each run predicted from the others."""

    method: str
    errors: dict[str, float]
    """The mean squared error of each method that was tried."""
    rms_error: list[float]
    """At each time."""
    worst_run: list[float]
    worst_predicted: list[float]
    total_indices: dict[str, list[float]]
    """Each parameter's total Sobol index at each time."""

    @property
    def rms_errors(self) -> dict[str, float]:
        return {method: math.sqrt(error) for method, error in self.errors.items()}


class Inferred(View):
    """One parameter."""

    estimate: float
    """By least squares."""
    median: float
    low: float
    """With `high`, the posterior's central 90% interval."""
    high: float
    r_hat: float
    ess: float
    undetermined: bool
    """The interval fills more than half of the study's bounds."""
    at_a_bound: bool
    """The posterior is pressed against one of them."""
    samples: list[float]
    """A few hundred of the draws; the job's `samples.csv` has them all."""
    log: bool = False
    """The prior was uniform on a log scale."""

    @property
    def interval(self) -> str:
        """With enough digits to tell its ends apart."""
        narrowness = max(abs(self.low), abs(self.high)) / ((self.high - self.low) or math.inf)
        digits = max(3, 2 + int(math.log10(narrowness or 1)))
        return f"{self.low:.{digits}g} to {self.high:.{digits}g}"

    @property
    def remark(self) -> str:
        if self.r_hat > CONVERGED:
            return "the chains disagree, so do not trust this; ask for more draws"
        if self.undetermined:
            return "the data do not determine it"
        return "it presses against a bound, so the truth may lie beyond" if self.at_a_bound else ""


class Band(View):
    """A signal's noise-free curve: the posterior's median and central 95%."""

    low: list[float]
    median: list[float]
    high: list[float]
    observed: list[float | None] | None
    misfit: float | None
    """The root mean square distance from the median to what was observed."""
    noise_std: float | None
    noise_length: float | None


class Subject(View):
    parameters: dict[str, Inferred]
    signals: dict[str, Band]
    observed_times: list[float]


class CurvesResult(View):
    runs: int
    clock: str | None
    """The name of the series of times, if there is one."""
    times: list[float]
    signals: dict[str, Validation]
    subject: Subject | None
    """For a calibration."""


class Job(View):
    """Fitting an emulator of a study's curves, or calibrating through one."""

    id: str
    kind: Literal["emulate", "calibrate"]
    label: str
    created_at: datetime
    state: TrialState
    progress: float | None
    reason: str | None
    """Why it failed, or is waiting."""
    result: CurvesResult | None

    @property
    def is_over(self) -> bool:
        return self.state not in PENDING


class JobList(View):
    jobs: list[Job]
