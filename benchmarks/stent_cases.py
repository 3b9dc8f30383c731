"""Seeded random inputs for the stent solver, shared by its benchmarks and tests."""

from collections.abc import Iterator, Mapping
from itertools import count, islice

import numpy as np

from patency.errors import InvalidInputError
from patency.solver.stent.inputs import ModelOptions, Parameters, check_geometry

EDGE_CASES: tuple[dict[str, float], ...] = (
    {},
    {"pressure_drop_pa": 0},
    {"denuded_length_um": 0},
    {"duration_days": 1},
    {"duration_days": 90},
)


def designs(seed: int) -> Iterator[dict[str, float]]:
    """Designs over the paper's full box, without end."""
    random = np.random.default_rng(seed)
    while True:
        yield {
            "drug_mass_ug": random.uniform(5, 25),
            "coating_diffusivity_m2_s": 10 ** random.uniform(-18, -13),
            "coating_thickness_um": random.uniform(1, 10),
        }


def varied_designs(seed: int) -> Iterator[dict[str, float]]:
    """Designs with an edge case, and about a third of their options halved or doubled."""
    random = np.random.default_rng([seed, 1])
    for number, design in zip(count(), designs(seed)):
        options = {
            name: field.default * float(random.choice([0.5, 2]))
            for name, field in ModelOptions.model_fields.items()
            if random.random() < 1 / 3
        } | EDGE_CASES[number % len(EDGE_CASES)]
        try:
            check_geometry(Parameters.parse(design), ModelOptions.parse(options))
        except InvalidInputError:
            continue
        yield design | options


def cases(number: int, seed: int) -> list[dict[str, float]]:
    """`number` inputs: the first half with default options, the rest with changed ones."""
    plain = number // 2
    return [*islice(designs(seed), plain), *islice(varied_designs(seed + 1), number - plain)]


def errors(outputs: Mapping[str, float], truth: Mapping[str, float]) -> list[float]:
    """The relative errors of the saturation deficit and of the peak drug content."""
    names = ("saturation_deficit", "peak_drug_content_ug_g")
    return [outputs[name] / truth[name] - 1 for name in names]
