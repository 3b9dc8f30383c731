"""What a simulation gives back."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Result:
    """The scalars that a study can aim for or limit, and the curves behind them."""

    outputs: dict[str, float]
    series: dict[str, Array] = field(default_factory=dict)
