"""What the models know, as users are given it."""

from patency.replies import View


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
