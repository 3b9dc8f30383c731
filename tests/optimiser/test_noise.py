import numpy as np
import pytest

from tests.optimiser.test_auto import bowl, run


def noisy_bowl(seed):
    rng = np.random.default_rng(seed)
    return lambda x, y: {"f": bowl(x, y)["f"] + 0.02 * rng.standard_normal()}


def test_under_noise_the_recommendation_beats_the_luckiest_run():
    recommended, luckiest = [], []
    for seed in range(4):
        optimiser = run(noisy_bowl(seed), 45)
        assert optimiser.diagnostics()["f"].noise_std == pytest.approx(0.02, rel=0.5)
        recommended.append(bowl(**optimiser.best.parameters)["f"])
        lowest = min(optimiser.trials, key=lambda trial: trial.outputs["f"])
        luckiest.append(bowl(**lowest.parameters)["f"])
    assert np.mean(recommended) < np.mean(luckiest)
    assert np.mean(recommended) < 0.02 / 2


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: bowl(x, y)["f"],
        lambda x, y: abs(x - 0.3) + abs(y - 0.6),
        lambda x, y: bowl(x, y)["f"] + 0.1 * (x > 0.5),
    ],
    ids=["smooth", "kinked", "stepped"],
)
def test_an_exact_simulator_is_not_taken_for_a_noisy_one(formula):
    optimiser = run(lambda x, y: {"f": formula(x, y)}, 30)
    assert optimiser.diagnostics()["f"].noise_std == 0
    assert optimiser.best == min(optimiser.trials, key=lambda trial: trial.outputs["f"])
