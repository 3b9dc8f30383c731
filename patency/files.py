"""Users' files, with errors that name the file and the cause."""

import re
import tomllib
from pathlib import Path
from typing import Any

from patency.errors import InvalidInputError

MAX_TOML_BYTES = 10_000_000
MAX_FILE_BYTES = 1_000_000_000


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InvalidInputError(str(path), f"larger than {limit:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise InvalidInputError(str(path), str(error.strerror)) from None


def write_bytes(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(str(path), str(error.strerror)) from None


def read_toml(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_TOML_BYTES)
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InvalidInputError(str(path), "not UTF-8; save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        # Quoting the line shows what the eye misses, such as a pasted no-break space.
        where = re.search(r"at line (\d+)", str(error))
        line = f": {text.split(chr(10))[int(where[1]) - 1]!r:.200}" if where else ""
        raise InvalidInputError(str(path), f"not valid TOML: {error}{line}") from None


def starter_study() -> str:
    """A study file with comments, to be edited."""
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
