import math

import numpy as np
import pytest

from patency import ConflictError, InvalidInputError, Optimiser
from tests.optimiser.test_auto import SQUARE, bowl, run


def test_sensitivity_matches_ishigamis_analytic_indices():
    def ishigami(a, b, c):
        return {"f": math.sin(a) * (1 + 0.1 * c**4) + 7 * math.sin(b) ** 2}

    cube = {name: {"low": -math.pi, "high": math.pi} for name in "abc"}
    indices = run(ishigami, 200, cube, method="sobol").sensitivity()["f"].values()
    assert [i.first_order for i in indices] == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert [i.total for i in indices] == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)


def test_predictions_are_in_the_outputs_own_units_and_their_intervals_hold():
    def skewed(x, y):
        return {"f": math.exp(3 * math.sin(4 * x) + 2 * y * x)}

    optimiser = run(skewed, 25, method="sobol", objective={"maximise": "f"})
    designs = [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((200, 2))]
    truth = np.array([skewed(**design)["f"] for design in designs])
    estimates = [prediction.outputs["f"] for prediction in optimiser.predict(designs)]
    mean, low, high = np.transpose([[e.mean, e.low, e.high] for e in estimates])
    assert np.median(np.abs(mean / truth - 1)) < 0.01
    assert np.mean((low <= truth) & (truth <= high)) > 0.8
    diagnostics = optimiser.diagnostics()["f"]
    assert diagnostics.r_squared > 0.98
    assert [left.observed for left in diagnostics.trials] == [
        trial.outputs["f"] for trial in optimiser.trials
    ]


def test_the_chances_of_success_and_of_feasibility():
    def simulator(x, y):
        return None if x > 0.6 else bowl(x, y) | {"c": y}

    optimiser = run(simulator, 40, method="sobol", constraints={"c": {"max": 0.5}})
    safe, unsafe, crashing = optimiser.predict(
        [{"x": 0.2, "y": 0.2}, {"x": 0.2, "y": 0.8}, {"x": 0.85, "y": 0.2}]
    )
    assert safe.probability_of_feasibility > 0.95
    assert unsafe.probability_of_success > 0.95 > 0.01 > unsafe.probability_of_feasibility
    assert crashing.probability_of_success < 0.05


def test_what_cannot_be_predicted_is_refused():
    with pytest.raises(ConflictError, match="no model"):
        Optimiser({"budget": 1, "parameters": SQUARE, "objective": {"minimise": "f"}}).sensitivity()
    with pytest.raises(InvalidInputError, match="y"):
        run(bowl, 5).predict({"x": 0.5})


@pytest.mark.parametrize(
    "formula", [lambda x: 7.0, lambda x: 1e-310 * (1 + x)], ids=["flat", "tiny"]
)
def test_degenerate_outputs_are_diagnosed_and_not_called_noisy(formula):
    optimiser = run(lambda x, y: {"f": formula(x)}, 6)
    assert optimiser.diagnostics()["f"].noise_std == 0
