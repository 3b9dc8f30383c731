"""What the form for a new study offers."""

import tomllib
from typing import Any, get_args

from patency.files import starter_study
from patency.spec import Method


def starting_terms() -> dict[str, Any]:
    return {"example": tomllib.loads(starter_study()), "methods": get_args(Method)}
