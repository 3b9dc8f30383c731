"""Which words of a command name files beside the TOML file that defines it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from patency.errors import SetupError
from patency.worker.results import INPUT_FILE, OUTPUT_FILE

_FLAG = re.compile(r"-[\w-]+=")
_SCRIPT = re.compile(r"[\w./ -]+\.(py|sh|m|jl|[rR]|pl|js|rb|jar)")


def find_program(command: Sequence[str], folder: Path) -> Path:
    """Raises `SetupError` if the command plainly cannot start."""
    name, *rest = command
    beside = folder / name
    found = shutil.which(beside) if "/" in name else shutil.which(name) or shutil.which(beside)
    if not found and beside.is_file():
        raise SetupError(f"{beside} is not executable; try chmod +x")
    if not found:
        raise SetupError(f"there is no program {name} in {folder} or on the PATH")
    if re.match(rb"#!.*\r\n", _first_bytes(Path(found))):
        raise SetupError(f"{found} has Windows line endings (CRLF); save it with LF")
    for script in missing_scripts(rest[:1], folder):
        raise SetupError(f"there is no script {script} in {folder}")
    return Path(found).absolute()


def missing_scripts(words: Sequence[str], folder: Path) -> list[str]:
    """Or files yet to be written, that are named like scripts."""
    return [w for w in words if " " not in w and _SCRIPT.fullmatch(w) and not locate(w, folder)]


def split_flag(word: str) -> tuple[str, str]:
    flag = match[0] if (match := _FLAG.match(word)) else ""
    return flag, word.removeprefix(flag)


def locate(word: str, folder: Path) -> Path | None:
    """What the word names, if it exists. A folder counts only with a slash, since `-m model`
    does not mean `./model`; and a run's own two files never do, whatever is left lying there."""
    _, path = split_flag(word)
    exists = os.path.exists if "/" in path else os.path.isfile  # both bear overlong words
    is_ours = os.path.normpath(path) in (INPUT_FILE, OUTPUT_FILE)
    return folder / path if exists(folder / path) and not is_ours else None


def is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    return bool(_SCRIPT.fullmatch(path.name)) or _first_bytes(path).startswith((b"#!", b"\x7fELF"))


def module_files(module: str, folder: Path) -> list[Path]:
    stem = folder / module.replace(".", "/")
    candidates = (f"{stem}.py", f"{stem}/__init__.py", f"{stem}/__main__.py")
    return [Path(name) for name in filter(os.path.isfile, candidates)]


def modules_run(command: Sequence[str], folder: Path) -> list[Path]:
    """The files of what `python -m` would run, if they are in the folder."""
    modules = [word for flag, word in pairwise(command) if flag == "-m"]
    return [path for module in modules for path in module_files(module, folder)]


def scripts_run(command: Sequence[str], folder: Path) -> Iterator[Path]:
    """The code that the words name: not Python itself, nor a program found on the PATH."""
    program, *rest = command
    path = locate(program, folder)
    if path and path.is_file() and not path.name.startswith("python"):
        yield path
    yield from (path for word in rest if (path := locate(word, folder)) and is_script(path))
    yield from modules_run(command, folder)


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(256)
    except OSError:
        return b""
