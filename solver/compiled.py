"""The one way in which solvers compile their inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_SETTINGS: dict[str, Any] = {
    "error_model": "numpy",
    # Enough freedom to vectorise sums, while NaN and infinity still reveal a failed solve.
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if any folder is writable.

    Numba tries `NUMBA_CACHE_DIR`, the source's own folder, then the user's cache folder.
    """
    try:
        return cast(Function, njit(cache=True, **_SETTINGS)(function))
    except RuntimeError:  # Numba's way of saying that none is
        return cast(Function, njit(**_SETTINGS)(function))
