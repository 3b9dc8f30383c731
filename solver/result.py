"""What a simulation gives back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from patency.files import write_folder

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Result:
    """The scalars that a study can aim for or limit, and the curves behind them."""

    outputs: dict[str, float]
    series: dict[str, Array] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Fields and pictures, by file name. A study keeps them as the trial's artefacts."""

    def save_files(self, folder: str | Path) -> None:
        write_folder(Path(folder), self.files)
