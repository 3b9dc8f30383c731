"""A study of four parameters with any number of earlier runs."""

import numpy as np

from tests.support.http import Study, ok

NAMES = "abcd"
TERMS = {
    "parameters": {name: {"low": 0, "high": 1} for name in NAMES},
    "constraints": {"limited": {"max": 0.4}},
}


def table(rows: int) -> str:
    """Runs of a smooth simulator that fails in one corner."""
    x = np.random.default_rng(rows).random((rows, len(NAMES)))
    f = np.where(x[:, 0] + x[:, 1] > 1.6, np.nan, np.sin(4 * x).sum(axis=1) + x[:, 0] * x[:, 2])
    lines = (",".join(map(str, row)) for row in np.column_stack([x, f, x[:, 1] * x[:, 3]]).tolist())
    return "\n".join([",".join([*NAMES, "f", "limited"]), *lines])


def filled_study(client, rows: int) -> Study:
    study = Study.create(client, **TERMS)
    ok(client.post(f"{study.url}/trials", content=table(rows)))
    return study
