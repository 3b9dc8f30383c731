"""A quicker start and end for Patency's own processes."""

import atexit
import gc
from functools import cache

ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


@cache
def collect_seldom() -> None:
    """Imports make many objects and no garbage, yet at Python's default pace the collector goes
    over them again and again, and once more at exit: a quarter of a short command's time."""
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
