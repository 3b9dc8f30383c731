"""The built-in simulators: what each takes and gives, known without importing its kernels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from patency.errors import InvalidInputError, Problem, SetupError, unknown
from patency.files import read_toml
from patency.parameters import Choice, Fixed, Parameter, Range, Value
from patency.schema import MAX_PROBLEMS, Schema
from patency.solver.pulmonary import inputs as pulmonary_inputs
from patency.solver.pulmonary.network import load_table
from patency.solver.stent import inputs as stent_inputs
from patency.solver.stent_fem import inputs as fem_inputs
from patency.spec import StudySpec

if TYPE_CHECKING:
    from patency.solver.result import Result


@dataclass(frozen=True)
class BuiltIn:
    """A simulator that ships with Patency."""

    summary: str
    parameters: type[Schema]
    options: type[Schema]
    outputs: tuple[str, ...]
    entry_point: str
    """`module:function`, which takes the parameters and the options and returns a `Result`."""
    check_geometry: Callable[[Any, Any], None]
    """Refuses parameters and options that are valid one by one but do not fit together."""
    geometry: tuple[str, ...]
    """The inputs that `check_geometry` reads."""
    needs: tuple[str, ...] = ()
    """Modules that pip cannot install; `installation` says how to."""
    installation: str = ""
    tables: tuple[str, ...] = ()
    """Options that are tables. A study holds them as data, so no worker ever reads a path."""

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.needs))

    def check_installed(self) -> None:
        if not self.is_installed:
            raise SetupError(self.installation)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the parameters, then of the options."""
        return (*self.parameters.model_fields, *self.options.model_fields)


BUILT_IN: Mapping[str, BuiltIn] = MappingProxyType(
    {
        "stent": BuiltIn(
            summary="Drug release from one coated stent strut into the artery wall",
            parameters=stent_inputs.Parameters,
            options=stent_inputs.Options,
            outputs=stent_inputs.OUTPUTS,
            entry_point="patency.solver.stent.solve:solve",
            check_geometry=stent_inputs.check_geometry,
            geometry=stent_inputs.GEOMETRY,
        ),
        "stent-fem": BuiltIn(
            summary="The stent model by finite elements, with blood flow and real strut shapes",
            parameters=stent_inputs.Parameters,
            options=fem_inputs.Options,
            outputs=stent_inputs.OUTPUTS,
            entry_point="patency.solver.stent_fem.launch:solve",
            check_geometry=fem_inputs.check_geometry,
            geometry=fem_inputs.GEOMETRY,
            needs=("dolfinx", "gmsh"),
            installation=fem_inputs.INSTALLATION,
        ),
        "pulmonary": BuiltIn(
            summary="Pressure and flow over a heartbeat in a tree of elastic vessels",
            parameters=pulmonary_inputs.Parameters,
            options=pulmonary_inputs.Options,
            outputs=pulmonary_inputs.OUTPUTS,
            entry_point="patency.solver.pulmonary.solve:solve",
            check_geometry=pulmonary_inputs.check_sites,
            geometry=(),
            tables=pulmonary_inputs.TABLES,
        ),
    }
)


def simulate(name: str, parameters: Mapping[str, object], /, **options: object) -> "Result":
    """Run a built-in simulator once.

    Any input may be given among the parameters or among the options, but not in both; only
    among the options may a table be a file's path. Raises `InvalidInputError` for inputs that
    cannot be used, and `SimulationError` if the solver fails.
    """
    if not isinstance(name, str) or name not in BUILT_IN:
        raise InvalidInputError("simulator", unknown("simulator", str(name), BUILT_IN))
    if not isinstance(parameters, Mapping):
        raise InvalidInputError("parameters", "expected a mapping from names to values")
    simulator = BUILT_IN[name]
    options |= _read_tables(simulator, options, Path())
    inputs = _parse(simulator, parameters, options, options_path="options")
    simulator.check_geometry(*inputs)
    simulator.check_installed()
    result: Result = resolve_name(simulator.entry_point)(*inputs)
    return result


def _read_tables(simulator: BuiltIn, options: Mapping[str, object], folder: Path) -> dict[str, Any]:
    paths = {name: options.get(name) for name in simulator.tables}
    return {n: load_table(n, folder / p) for n, p in paths.items() if isinstance(p, str | PathLike)}


def read_study(path: Path) -> dict[str, Any]:
    """A study file's terms, with the content of each table in place of its path."""
    terms = read_toml(path)
    match terms:
        case {"simulator": {"name": str(name), "options": dict(options)}} if name in BUILT_IN:
            tables = _read_tables(BUILT_IN[name], options, path.parent)
            options |= {option: table.as_data() for option, table in tables.items()}
    return terms


def check_study(spec: StudySpec) -> None:
    """Refuse a study that its built-in simulator could not run. Other studies pass."""
    if spec.simulator is None or spec.simulator.name not in BUILT_IN:
        return
    simulator, options = BUILT_IN[spec.simulator.name], spec.simulator.options
    extremes = {name: _extremes(kind) for name, kind in spec.parameters.items()}
    first = {name: values[0] for name, values in extremes.items()}

    def parse(changes: Mapping[str, Value]) -> tuple[Schema, Schema]:
        return _parse(simulator, {**first, **changes}, options, options_path="simulator.options")

    parse({})
    for name, values in extremes.items():
        for value in values[1:]:
            parse({name: value})

    _refuse(
        Problem(
            "constraints." + output if output in spec.constraints else "objective",
            unknown("output", output, simulator.outputs),
        )
        for output in spec.needed_outputs
        if output not in simulator.outputs
    )

    # Each of these helps or hinders the fit throughout its range, so if any design fits, a corner
    # of the box does. Designs that do not fit are left to fail as trials.
    lengths = {
        name: (min(values, key=float), max(values, key=float))
        for name, values in extremes.items()
        if name in simulator.geometry
    }
    misfits = []
    for corner in product(*lengths.values()):
        try:
            simulator.check_geometry(*parse(dict(zip(lengths, corner, strict=True))))
        except InvalidInputError as error:
            misfits.append(error.problems[0])
        else:
            return
    name, message = misfits[0]
    path = "parameters" if name in spec.parameters else "simulator.options"
    raise InvalidInputError(f"{path}.{name}", f"no design is possible: {message}")


def _extremes(kind: Parameter) -> tuple[Value, ...]:
    """Values whose validity implies that of every value the parameter can take."""
    match kind:
        case Range():
            return kind.low, kind.high
        case Choice():
            return kind.choices
        case Fixed():
            return (kind.value,)


def _parse(
    simulator: BuiltIn,
    parameters: Mapping[str, object],
    options: Mapping[str, object],
    *,
    options_path: str,
) -> tuple[Schema, Schema]:
    """Sort the inputs into the simulator's two schemas. Errors name the place each was given."""

    def path(name: str) -> str:
        return f"{options_path if name.partition('.')[0] in options else 'parameters'}.{name}"

    given = {**parameters, **options}
    problems = []
    for name in given:
        if name not in simulator.inputs:
            kind = "option" if name in options else "parameter"
            problems.append(Problem(path(name), unknown(kind, str(name), simulator.inputs)))
        elif name in parameters and name in options:
            problems.append(Problem(path(name), "given both as a parameter and as an option"))
    _refuse(problems)

    parsed = []
    for schema in (simulator.parameters, simulator.options):
        try:
            parsed.append(
                schema.parse({k: v for k, v in given.items() if k in schema.model_fields})
            )
        except InvalidInputError as error:
            problems += [Problem(path(name), message) for name, message in error.problems]
    _refuse(problems)
    return parsed[0], parsed[1]


def _refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise InvalidInputError(*found[0], *found[1:MAX_PROBLEMS])
