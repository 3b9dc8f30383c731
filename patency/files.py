"""Users' files, with errors that name the file and the cause."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from patency.errors import InvalidInputError

MAX_TOML_BYTES = 10_000_000
MAX_FILE_BYTES = 1_000_000_000

# tomllib's time and memory grow as the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){20}""")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # zero for a pipe or a device
            if size <= limit and len(content := file.read(size or limit + 1)) <= limit:
                return content
    except OSError as error:
        raise InvalidInputError(str(path), str(error.strerror)) from None
    raise InvalidInputError(str(path), f"larger than {limit:,} bytes")


def write_bytes(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(str(path), str(error.strerror)) from None


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """The names may come from a server, so none may lead out of the folder."""
    for name, content in files.items():
        if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
            raise InvalidInputError(name, f"it would lie outside {folder}")
        with suppress(OSError):  # the write then names the cause
            path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_bytes(path, MAX_TOML_BYTES), str(path))


def parse_toml(content: bytes, source: str) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        if _DEEP_KEY.search(text):
            raise ValueError("a key has more than 20 parts")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InvalidInputError(source, "not UTF-8; save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        # Quoting the line shows what the eye misses, such as a pasted no-break space.
        where = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = f": {text.split(chr(10))[int(where[1]) - 1]!r:.200}" if where else ""
        raise InvalidInputError(source, f"not valid TOML: {error}{line}") from None


def starter_study() -> str:
    """A study file with comments, to be edited."""
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
