"""What a simulation prints."""

import re
from itertools import chain

LOG_HEAD_BYTES = 64_000
LOG_TAIL_BYTES = 192_000
LOG_RECENT_BYTES = 32_000
CLOSING_LINES = 10

_ERROR = re.compile("error|exception|fatal|fail|abort|diverg", re.I)
_NOT_ITS_OWN = re.compile(r"\[patency]|progress:", re.I)


class Log:
    """The start and the end of a stream, however long it grows."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self.size = 0

    def add(self, chunk: bytes) -> None:
        room = LOG_HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-LOG_TAIL_BYTES:]
        self.size += len(chunk)

    def note(self, remark: str) -> None:
        self.add(f"[patency] {remark}\n".encode(errors="replace"))

    def text(self) -> str:
        omitted = self.size - LOG_HEAD_BYTES - LOG_TAIL_BYTES
        gap = f"\n[patency] {omitted:,} bytes omitted\n".encode() if omitted > 0 else b""
        return (self._head + gap + self._tail).decode(errors="replace").replace("\0", "\ufffd")

    def progress(self) -> float | None:
        """From 0 to 1, by the latest line such as `progress: 40%`."""
        latest = (self._head[-LOG_RECENT_BYTES:] + self._tail)[-LOG_RECENT_BYTES:]
        found = re.findall(rb"(?im)^progress: *(\d{1,3}(?:\.\d+)?) *%", latest)
        return min(float(found[-1]) / 100, 1.0) if found else None

    def last_line(self) -> str:
        """The simulator's own, so not a note."""
        line = self.text().rstrip().rpartition("\n")[2].strip()
        return "" if line.startswith("[patency]") else line[-300:]

    def last_words(self) -> str:
        """Why it may have ended: the last of its closing lines that speaks of an error, or else
        the last of them. A program often tidies up, and says so, after the cause."""
        closing = (line.strip() for line in reversed(self.text().splitlines()[-CLOSING_LINES:]))
        lines = [line for line in closing if line and not _NOT_ITS_OWN.match(line)]
        return next(chain(filter(_ERROR.search, lines), lines), "")[-300:]
