"""Numbers as people and programs write them. A file's decimal mark is settled once, for all."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_UNDEFINED = re.compile(
    r"|-|[+-]?(nan|inf(inity)?|∞)|n/?a|null|none|<undefined>|#[a-z/0]+[!?]?", re.I
)
_NUMBER = re.compile(r"([+-]?)([.,]*\d[\d.,]*)(?:[ed]([+-]?\d+))?", re.I | re.ASCII)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_OTHER = {".": ",", ",": "."}


def _parts(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(_SPACED_THOUSANDS.sub("", text).replace("\u2212", "-"))


def may_be_unit(cell: object) -> bool:
    """Anything but a number, with or without a unit after it; 1 is that of a pure number."""
    first, _, rest = str(cell).strip().partition(" ")
    return (first, rest) == ("1", "") or not _parts(first)


def _is_grouped(digits: str, mark: str) -> bool:
    return bool(re.fullmatch(rf"[1-9]\d{{0,2}}(\{mark}\d{{3}})+", digits))


def _proven_mark(text: str) -> str | None:
    """The decimal mark that this text shows beyond doubt: 1,234 shows none."""
    if not (parts := _parts(text)) or not (marks := re.sub(r"\d", "", parts[2])):
        return None
    if not parts[3] and _is_grouped(parts[2], marks[-1]):
        return _OTHER[marks[-1]] if len(marks) > 1 else None
    return marks[-1]


@dataclass(frozen=True)
class Notation:
    mark: str | None
    """The decimal mark; None if the file leaves it open or uses both."""

    @classmethod
    def of(cls, cells: Iterable[object], separator: str | None) -> Self:
        texts = [cell.strip() for cell in cells if isinstance(cell, str)]
        if not any("," in text for text in texts):
            # Semicolons come from places where 1.234 may be a thousand and more.
            proven = separator != ";" or any(_proven_mark(text) == "." for text in texts)
            return cls("." if proven else None)
        marks = set(map(_proven_mark, texts)) - {None}
        if not marks and separator == ";" and not any("." in text for text in texts):
            return cls(",")
        return cls(marks.pop()) if len(marks) == 1 else cls(None)

    def read(self, cell: object) -> float:
        """NaN for a cell that is empty or says that there is no number. Raises ValueError."""
        if cell is None or (isinstance(cell, int | float) and not isinstance(cell, bool)):
            return math.nan if cell is None else float(str(cell))  # an int may overflow
        text = str(cell).strip()
        if self.mark == "." and text.isascii() and "_" not in text:
            try:
                return float(text)  # the usual case, ten times sooner
            except ValueError:
                pass
        if _UNDEFINED.fullmatch(text):
            return math.nan
        if not (parts := _parts(text)):
            raise ValueError(f"{text!r:.60} is not a number")
        sign, digits, exponent = parts.groups("0")
        mark = self.mark or _proven_mark(text)
        if mark is None and not digits.isdigit():
            raise ValueError(
                f"{text!r} could have decimals or thousands; write the numbers without "
                "separators of thousands, or save the table as .xlsx"
            )
        mark = mark or "."
        whole, _, fraction = digits.partition(mark)
        if _is_grouped(whole, _OTHER[mark]):
            whole = whole.replace(_OTHER[mark], "")
        if not (whole + fraction).isdigit():
            raise ValueError(f"{text!r:.60} is not a number with the decimal mark {mark!r}")
        return float(f"{sign}{whole}.{fraction}e{exponent}")
