"""The simulators that a worker can run, and the files that define users' own."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from patency.errors import InvalidInputError, nearest
from patency.files import read_toml
from patency.schema import Name, Schema
from patency.service.workers import LOCAL_PREFIX
from patency.solver.catalogue import BUILT_IN, read_study
from patency.spec import Options, Seconds, SimulatorName, StudySpec
from patency.worker import paths
from patency.worker.imports import with_imports


def _inside_the_folder(pattern: str) -> str:
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise ValueError("must lie within the work folder")
    return pattern


def _module_and_function(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text) or ".py:" in text:
        raise ValueError('expected "module:function", such as "model:simulate" for model.py')
    return text


class Definition(Schema):
    """A user's own simulator, as a study file or a worker's file describes it."""

    command: tuple[str, ...] | None = Field(default=None, min_length=1)
    function: Annotated[str, AfterValidator(_module_and_function)] | None = None
    description: Name | None = None
    options: Options = Field(default_factory=dict)
    """Passed along with the parameters."""
    choices: dict[Name, tuple[str, ...]] = Field(default_factory=dict)
    """For each parameter, the text that a study may put on the command line."""
    artefacts: tuple[Annotated[Name, AfterValidator(_inside_the_folder)], ...] = ("*",)
    """Patterns for the files of the work folder to keep."""
    wall_limit_s: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _explain_a_shell_line(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and isinstance(data.get("command"), str):
            raise ValueError('no shell runs a command, so list its words: ["./solve", "{input}"]')
        return data

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if (self.command is None) == (self.function is None):
            raise ValueError("give either a command or a function")
        if self.command and "{" in self.command[0]:
            raise ValueError("the program that a command runs cannot be a placeholder")
        return self


@dataclass(frozen=True, slots=True)
class Offer:
    """A simulator that a worker can run."""

    summary: str
    definition: Definition | None = None
    """None for one that is built in."""
    folder: Path = Path()
    """What the definition's paths are relative to."""
    trusts_text: bool = False
    """Whether the study came from the same file as the command, and so may put any text in it."""


def built_in_offers() -> dict[str, Offer]:
    return {name: Offer(each.summary) for name, each in BUILT_IN.items() if each.is_installed}


class _SimulatorsFile(Schema):
    simulators: dict[SimulatorName, Definition] = Field(min_length=1)


def offers_with(path: Path | None) -> dict[str, Offer]:
    """The built-in simulators, and one for each table `[simulators.NAME]` of a worker's file."""
    if path is None:
        return built_in_offers()
    definitions = _SimulatorsFile.parse(read_toml(path)).simulators
    for name in definitions.keys() & BUILT_IN.keys():
        raise InvalidInputError(f"simulators.{name}", "a built-in simulator has this name")
    return built_in_offers() | {
        name: Offer(definition.description or "", definition, path.resolve().parent)
        for name, definition in definitions.items()
    }


@dataclass(frozen=True, slots=True)
class StudyFile:
    spec: StudySpec
    """Holds no command or path, so the database never does."""
    simulator: str
    """The name under which `offer` is registered."""
    offer: Offer


def read_study_file(path: Path) -> StudyFile:
    """A study for `patency run`: its simulator is built in, or defined in the file."""
    data = read_study(path)
    table = data.get("simulator")
    if isinstance(table, dict) and table.keys() & {"command", "function"}:
        return _with_own_simulator(data, table, path.resolve())
    spec = StudySpec.parse(data)
    if spec.simulator is None:
        raise InvalidInputError(
            "simulator", "to run a study, give a [simulator] with a name, a command or a function"
        )
    return StudyFile(spec, spec.simulator.name, built_in_offer(spec.simulator.name))


def built_in_offer(name: str) -> Offer:
    if name not in BUILT_IN:
        meant = nearest(name, BUILT_IN)
        hint = f"did you mean {meant!r}?" if meant else "give its command or function"
        raise InvalidInputError("simulator.name", f"{name!r} is not built in; {hint}")
    BUILT_IN[name].check_installed()
    return built_in_offers()[name]


def _with_own_simulator(data: dict[str, Any], table: dict[str, Any], path: Path) -> StudyFile:
    definition = Definition.parse(table, under="simulator")
    kind = "command" if definition.command else "function"
    spec = StudySpec.parse(data | {"simulator": {"name": kind, "options": definition.options}})
    code = _fingerprints(definition, path.parent)
    identity = json.dumps([str(path), definition.command, definition.function, code])
    name = LOCAL_PREFIX + hashlib.sha256(identity.encode()).hexdigest()[:16]
    return StudyFile(spec, name, Offer(f"a study file's {kind}", definition, path.parent, True))


def _fingerprints(definition: Definition, folder: Path) -> list[str]:
    """Of the code that the definition names. Other files may be logs, which every run changes."""
    if definition.command:
        files = list(paths.scripts_run(definition.command, folder))
    else:
        files = paths.module_files(str(definition.function).partition(":")[0], folder)
    digests = []
    for path in with_imports(files, folder):
        with suppress(OSError), path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests
