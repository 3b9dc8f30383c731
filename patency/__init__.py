"""Find the best design of an expensive simulator in the fewest runs."""

from importlib import import_module
from typing import TYPE_CHECKING

from patency.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    NothingToAskError,
    PatencyError,
    SetupError,
    SimulationError,
)

if TYPE_CHECKING:
    from patency.client.client import Client
    from patency.emulator.curves.estimator import Emulator
    from patency.optimiser.ask_tell import Optimiser
    from patency.optimiser.calibration.calibrate import calibrate
    from patency.solver.catalogue import simulate
    from patency.trial import Trial

__all__ = [
    "Client",
    "ConflictError",
    "Emulator",
    "InvalidInputError",
    "NotFoundError",
    "NothingToAskError",
    "Optimiser",
    "PatencyError",
    "SetupError",
    "SimulationError",
    "Trial",
    "calibrate",
    "simulate",
]

# Imported on first use, so that `import patency` loads no heavy library.
_HOMES = {
    "Emulator": "patency.emulator.curves.estimator",
    "calibrate": "patency.optimiser.calibration.calibrate",
    "Client": "patency.client.client",
    "Optimiser": "patency.optimiser.ask_tell",
    "Trial": "patency.trial",
    "simulate": "patency.solver.catalogue",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'patency' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
