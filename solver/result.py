"""What a simulation gives back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Result:
    """The scalars that a study can aim for or limit, and the curves behind them."""

    outputs: dict[str, float]
    series: dict[str, Array] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Fields and pictures, by file name. A study keeps them as the trial's artefacts."""

    def save_files(self, folder: str | Path) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            Path(folder, name).write_bytes(content)
