import numpy as np
import pytest
from scipy.optimize import brentq

from patency.errors import InvalidInputError
from patency.solver.problems.drawn import least_value
from patency.solver.problems.problem import LEAST_REGRET, Problem
from patency.solver.problems.standard import FROM_THE_PAPERS, STANDARD
from patency.solver.problems.suite import GROUPS, HELD_OUT, TUNED_ON, expand, problem

# Where the literature puts each optimum.
MINIMISERS = {
    "toy": [-1],
    "sine": [4],
    "line": [0],
    "townsend": [2.0052938, 1.1944509],
    "gramacy": [0.19512, 0.40467],
    "gardner": [4.712389, 1.253236],
    "mishra-bird": [-3.1302468, -1.5821422],
    "spring": [0.051689061, 0.356717736, 11.288966],
    "welded-beam": [0.20572964, 3.47048867, 9.03662391, 0.20572964],
    "g04": [78, 33, 29.995256025682, 45, 36.775812905788],
    "g07": [
        *(2.171996371, 2.363682974, 8.773925739, 5.095984437, 0.990654757),
        *(1.430573929, 1.321644154, 9.828725765, 8.280091589, 8.375926648),
    ],
    "branin": [np.pi, 2.275],
    "three-bar-truss": [0.78867513, 0.40824829],
    "g06": [14.095, 0.8429607892],
    "g08": [1.2279713526, 4.2453733661],
    "g24": [2.329520197, 3.178493074],
    "pressure-vessel": [0.7781686414, 0.3846491626, 40.3196187241, 200],
    "hartmann6": [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573],
    "g09": [
        *(2.330499351, 1.951372368, -0.477541400, 4.365726249),
        *(-0.624486959, 1.038130994, 1.594226678),
    ],
}
FORMULAE = [name for name in FROM_THE_PAPERS | STANDARD if name != "stent"]


def sample(chosen, size):
    return chosen.designs(np.random.default_rng(1).random((size, len(chosen.bounds))))


@pytest.mark.parametrize("name", FORMULAE)
def test_the_optimum_is_reached_at_the_published_point(name):
    chosen, point = problem(name), MINIMISERS[name]
    value, *others = chosen.evaluate(dict(enumerate(point))).values()
    assert value == pytest.approx(chosen.optimum, rel=1e-5)
    assert all(low <= x <= high for x, (low, high) in zip(point, chosen.bounds, strict=True))
    assert max(others) < 1e-4


@pytest.mark.parametrize("name", FORMULAE)
def test_a_thorough_search_finds_the_optimum_and_nothing_better(name):
    chosen = problem(name)
    found = least_value(chosen.formula, chosen.bounds, sample(chosen, 5000))
    assert found == pytest.approx(chosen.optimum, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", ["drawn-0", "drawn-4"])
def test_a_drawn_optimum_is_just_below_the_best_of_a_fine_grid(name):
    chosen = problem(name)
    values, constraint = chosen.formula(*np.meshgrid(*[np.linspace(0, 1, 150)] * 2))
    best = values[constraint <= 0].min()
    assert chosen.optimum - 1e-9 <= best < chosen.optimum + 0.05


def test_the_narrowed_stents_optimum_is_where_the_limit_crosses_the_edge():
    stent = problem("stent-narrowed")
    diffusivity = brentq(lambda d: stent.formula(10, d, 10)[1] - 150, 5e-17, 5.2e-17, xtol=1e-22)
    assert stent.formula(10, diffusivity, 10)[0] == pytest.approx(stent.optimum, rel=1e-4)


def test_regret_is_the_gap_over_that_of_the_median_feasible_design():
    half = Problem(lambda x: (x, 1 - x), [(0, 5)], optimum=1)  # feasible from 1 to 5
    regrets = half.regret(np.array([1, 2, 4, np.inf]))
    np.testing.assert_allclose(regrets, [LEAST_REGRET, 0.5, 1, 1], rtol=0.02)


def test_no_problem_is_both_tuned_on_and_held_out():
    assert not set(TUNED_ON) & set(HELD_OUT)
    assert expand(["line", "talk", "g04"]) == ["line", "sine", "townsend", "g04"]
    assert set(STANDARD) <= set(GROUPS["all"])


def test_an_unknown_problem_is_named():
    with pytest.raises(InvalidInputError, match="did you mean 'townsend'"):
        problem("townshend")
