import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from patency.emulator.warps import Warp
from patency.optimiser.front import non_dominated
from patency.optimiser.hypervolume import HypervolumeGain
from tests.optimiser.test_auto import run


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=20))
def test_the_front_is_what_the_definition_says(rows):
    costs = np.array(rows, float).reshape(-1, 3)
    unbeaten = {a for a in rows if not any(b != a and all(np.less_equal(b, a)) for b in rows)}
    assert sorted(rows[index] for index in non_dominated(costs)) == sorted(unbeaten)


@pytest.mark.parametrize("objectives", [2, 3])
def test_the_expected_gain_in_volume_matches_monte_carlo(objectives):
    rng = np.random.default_rng(0)
    costs = rng.random((12, objectives))
    front, reference = costs[non_dominated(costs)], np.full(objectives, 1.2)
    mean, std = np.full(objectives, 0.3), np.linspace(0.1, 0.2, objectives)
    gain = HypervolumeGain.over(front, reference, [Warp("linear", 0.0, 1.0)] * objectives)

    probes = rng.uniform(-0.6, 1.2, (1_000_000, objectives))
    free = ~np.any([np.all(point <= probes, axis=1) for point in front], axis=0)
    won = free & np.all(rng.normal(mean, std, probes.shape) <= probes, axis=1)
    expected = won.mean() * 1.8**objectives / np.prod(reference - front.min(axis=0))
    assert np.exp(gain(mean[:, None], std[:, None])[0]) == pytest.approx(expected, rel=0.04)


def test_a_constrained_front_is_found_and_covered():
    optimiser = run(
        lambda x, y: {"cost": x, "yield": -y, "c": (x - 1) ** 2 + (y - 1) ** 2},
        35,
        objective={"minimise": "cost", "maximise": "yield"},
        constraints={"c": {"max": 0.81}},
    )
    front = np.array([list(trial.parameters.values()) for trial in optimiser.pareto])
    assert optimiser.best is None
    assert all(trial.feasible for trial in optimiser.pareto)
    assert np.median(np.hypot(*(1 - front).T)) == pytest.approx(0.9, abs=2e-3)
    angles = np.sort([0, 90, *np.degrees(np.arctan2(*(1 - front).T))])
    assert np.diff(angles).max() < 15
