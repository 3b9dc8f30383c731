"""Turn a command's template into the arguments of one run. No shell is involved."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from patency.errors import SetupError, unknown
from patency.worker.results import INPUT_FILE, OUTPUT_FILE
from patency.worker.simulators import Offer

_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]+)\}")
# Braces inside a longer argument may be a script's own. These can only be meant as placeholders.
_SURELY_A_PLACEHOLDER = re.compile(r"(?:[\w-]+=)?\{(\w+)\}")
_FLAG = re.compile(r"-[\w-]+=")
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|m|jl|[rR]|pl|js)")


def arguments(
    template: Sequence[str], offer: Offer, inputs: Mapping[str, object], work: Path
) -> list[str]:
    """Raises `SetupError` if no design could make this command run."""
    files = {"input": str(work / INPUT_FILE), "output": str(work / OUTPUT_FILE)}

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in files:
            return files[name]
        return _as_argument(name, inputs[name], offer) if name in inputs else placeholder[0]

    program, *rest = template
    known = [*files, *inputs]
    for word in rest:
        if (meant := _SURELY_A_PLACEHOLDER.fullmatch(word)) and meant[1] not in known:
            raise SetupError(f"its command has an {unknown('placeholder', meant[1], known)}")
    located = [_locate(word, offer.folder) for word in rest]
    if rest and _SCRIPT.fullmatch(rest[0]) and located[0] is None:
        raise SetupError(f"there is no script {rest[0]} in {offer.folder}")
    # A word is either a path or a template, so a value never names a file beside the simulator.
    words = (path or _PLACEHOLDER.sub(fill, word) for word, path in zip(rest, located, strict=True))
    return [_program(program, offer.folder), *words]


def _program(name: str, folder: Path) -> str:
    beside = folder / name
    if found := shutil.which(beside) if "/" in name else shutil.which(name) or shutil.which(beside):
        return str(Path(found).absolute())
    if beside.is_file():
        raise SetupError(f"{beside} is not executable; try chmod +x")
    raise SetupError(f"there is no program {name} in {folder} or on the PATH")


def _locate(word: str, folder: Path) -> str | None:
    """The word with its path made absolute, as a run's directory is its work folder; None if it
    holds no path. A folder counts only with a slash, since `-m model` does not mean `./model`."""
    flag = match[0] if (match := _FLAG.match(word)) else ""
    path = word.removeprefix(flag)
    exists = os.path.exists if "/" in path else os.path.isfile  # both bear overlong words
    return f"{flag}{folder / path}" if exists(folder / path) else None


def _as_argument(name: str, value: object, offer: Offer) -> str:
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    own = offer.definition
    listed = (*own.choices.get(name, ()), own.options.get(name)) if own else ()
    if isinstance(value, str) and (offer.trusts_text or value in listed):
        return value
    raise SetupError(
        f"{name} = {value!r:.100} may not go on its command line, which takes numbers, and text "
        f"that the worker's file lists under choices.{name}"
    )
