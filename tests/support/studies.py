"""A small study whose answer is known: the least x + y with x·y ≥ 1/4 is 1, at (1/2, 1/2)."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
STENT = ROOT / "examples" / "stent.toml"


def study(**changes):
    return {
        "name": "hyperbola",
        "budget": 20,
        "seed": 1,
        "parameters": {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}},
        "objective": {"minimise": "f"},
        "constraints": {"c": {"min": 0.25}},
    } | changes


def outputs(parameters):
    x, y = parameters["x"], parameters["y"]
    return {"f": x + y, "c": x * y}
