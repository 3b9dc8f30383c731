"""What a table's own words say of how a run ended."""

import re
from collections.abc import Iterable
from typing import Literal

_FAILED = re.compile(r"(fail|crash|error|diverge|abort)\w*(?![\w-])")
_UNFINISHED = re.compile(
    r"queued|running|lost|cancell?ed|pending|waiting|planned|in progress|not (yet )?run( yet)?"
)
_SUCCEEDED = re.compile(r"|ok|completed?|success(ful)?|succeeded|done|finished|converged")

Ending = Literal["failed", "unfinished", "succeeded", "unknown"]


def says_failed(cell: object) -> bool:
    return bool(_FAILED.match(str(cell).strip().casefold()))


def ending_of(cells: Iterable[str]) -> Ending:
    words = [cell.casefold() for cell in cells]
    if any(map(says_failed, words)):
        return "failed"
    if any(map(_UNFINISHED.fullmatch, words)):
        return "unfinished"
    return "succeeded" if all(map(_SUCCEEDED.fullmatch, words)) else "unknown"
