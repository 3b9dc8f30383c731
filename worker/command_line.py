"""Turn a command's template into the arguments of one run. No shell is involved."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from patency.errors import SetupError, unknown
from patency.worker import paths
from patency.worker.log import Log
from patency.worker.results import INPUT_FILE, OUTPUT_FILE
from patency.worker.simulators import Offer

_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]+)\}")
# Braces inside a longer argument may be a script's own. These can only be meant as placeholders.
_SURELY_A_PLACEHOLDER = re.compile(r"(?:[\w-]+=)?\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class CommandLine:
    arguments: list[str]
    to_copy: list[Path]
    """Files that the arguments expect in the work folder."""


def prepare(
    template: Sequence[str], offer: Offer, inputs: Mapping[str, object], work: Path, log: Log
) -> CommandLine:
    """Raises `SetupError` if no design could make this command run."""
    files = {"input": str(work / INPUT_FILE), "output": str(work / OUTPUT_FILE)}

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in files:
            return files[name]
        return _as_argument(name, inputs[name], offer) if name in inputs else placeholder[0]

    line = CommandLine([str(paths.find_program(template, offer.folder))], [])
    known = [*files, *inputs]
    for word in template[1:]:
        if (meant := _SURELY_A_PLACEHOLDER.fullmatch(word)) and meant[1] not in known:
            raise SetupError(f"its command has an {unknown('placeholder', meant[1], known)}")
        flag, name = paths.split_flag(word)
        # A word is either a path or a template, so a value never names a file beside the simulator.
        if (path := paths.locate(word, offer.folder)) is None:
            line.arguments.append(_PLACEHOLDER.sub(fill, word))
        elif paths.is_script(path):
            line.arguments.append(f"{flag}{path}")
        elif "/" in name:
            line.arguments.append(f"{flag}{path}")
            if name != str(path):
                log.note(f"{name} means {path}, which all trials share")
        else:
            # It may be an input, or an output left by a run by hand. A copy serves for both.
            line.arguments.append(word)
            line.to_copy.append(path)
            log.note(f"{name} is a copy of {path}; to use it in place, write ./{name}")
    return line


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
