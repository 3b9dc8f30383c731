"""History in, next designs out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from patency.optimiser import insight, planning, stopping

__all__ = ["insight", "planning", "stopping"]


def __getattr__(name: str) -> object:
    """These load SciPy, which takes half a second, and most requests need none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
