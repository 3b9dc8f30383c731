"""A study's terms: one schema for the TOML file, the Python dict and the HTTP body."""

import json
import math
import numbers
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from patency.errors import unknown
from patency.schema import Name, Number, Schema, Whole

MAX_BUDGET = 1_000_000
MAX_PARAMETERS = 200
MAX_CHOICES = 1_000
MAX_CONSTRAINTS = 100
MAX_OBJECTIVES = 3
MAX_PARALLEL = 10_000
MAX_INTEGER = 2**53  # past this a double, and so JSON, skips whole numbers
RESERVED_NAMES = ("input", "output")  # the placeholders of a simulator's command

Method = Literal[
    "auto",
    "hcw-ucb",
    "cei",
    "cucb",
    "ei-ae",
    "ucb-ae",
    "ei-al",
    "ucb-al",
    "ei-bm",
    "ucb-bm",
    "mean-bm",
    "sqp",
    "sobol",
]


def plain_value(value: object) -> bool | int | float | str:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and len(value) <= 1000 and value.isprintable():
        return str(value)
    if isinstance(value, numbers.Integral):
        if abs(int(value)) <= MAX_INTEGER:
            return int(value)
    elif isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    raise ValueError("expected a finite number, a short line of text, true or false")


Value = Annotated[bool | int | float | str, BeforeValidator(plain_value)]
Design = dict[str, Value]
"""A value for each of a study's parameters."""


class Range(Schema):
    """A number between two bounds, both included."""

    low: Number
    high: Number
    log: bool = False
    """Search evenly in the logarithm."""
    integer: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low == self.high:
            raise ValueError(f"low equals high; to fix a parameter write value = {self.low:g}")
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g})")
        if not math.isfinite(self.high - self.low):
            raise ValueError("the distance from low to high overflows")
        if self.log and self.low <= 0:
            raise ValueError(f"a log scale needs a positive low, not {self.low:g}")
        if self.integer and not all(
            bound.is_integer() and abs(bound) <= MAX_INTEGER for bound in (self.low, self.high)
        ):
            raise ValueError("an integer parameter needs whole bounds, of at most 2^53")
        return self

    def admits(self, value: Value) -> bool:
        if isinstance(value, str):
            return False
        return self.low <= value <= self.high and (not self.integer or value == int(value))


class Choice(Schema):
    """One of several values that have no order."""

    choices: tuple[Value, ...] = Field(min_length=1, max_length=MAX_CHOICES)

    @field_validator("choices")
    @classmethod
    def _check_distinct(cls, choices: tuple[Value, ...]) -> tuple[Value, ...]:
        if len(set(choices)) < len(choices):
            raise ValueError("a choice is listed twice")
        return choices

    def admits(self, value: Value) -> bool:
        return value in self.choices


class Fixed(Schema):
    """A value that every trial gets."""

    value: Value

    def admits(self, value: Value) -> bool:
        return value == self.value


def _parameter_by_keys(data: object) -> object:
    """Pick the kind first, so that errors speak of that kind alone."""
    if isinstance(data, Range | Choice | Fixed):
        return data
    if not isinstance(data, Mapping):
        raise ValueError("expected a table with low and high, with choices, or with value")
    keys = [str(key).lower() for key in data]
    if any(key.startswith("choice") for key in keys):
        return Choice.model_validate(data)
    if any(key.startswith("value") for key in keys):
        return Fixed.model_validate(data)
    return Range.model_validate(data)


Parameter = Annotated[Range | Choice | Fixed, BeforeValidator(_parameter_by_keys)]
Parameters = Annotated[dict[Name, Parameter], Field(min_length=1, max_length=MAX_PARAMETERS)]


def _listed(names: object) -> object:
    return (names,) if isinstance(names, str) else names


Names = Annotated[
    tuple[Name, ...], BeforeValidator(_listed, json_schema_input_type=Name | list[Name])
]


class Objective(Schema):
    """The output to minimise or maximise. Two or three make a Pareto study."""

    minimise: Names = ()
    maximise: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _accept_either_spelling(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValueError('expected a table such as minimise = "cost"')
        british = {"minimize": "minimise", "maximize": "maximise"}
        respelled = {british.get(key, key): names for key, names in data.items()}
        if len(respelled) < len(data):
            raise ValueError("the same key is given in both spellings")
        return respelled

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if len(self.signs) < len(self.minimise + self.maximise):
            raise ValueError("an output is named twice")
        if not 1 <= len(self.signs) <= MAX_OBJECTIVES:
            raise ValueError(f"name 1 to {MAX_OBJECTIVES} outputs to minimise or to maximise")
        return self

    @property
    def signs(self) -> dict[str, float]:
        """For each objective, the factor that makes it one to minimise."""
        return dict.fromkeys(self.minimise, 1.0) | dict.fromkeys(self.maximise, -1.0)


class Limit(Schema):
    """The values of an output that are safe, the ends included."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) must be less than max ({self.max:g})")
        return self

    def excess(self, value: float) -> float:
        """How far `value` is past the nearer end: zero or negative when it is safe."""
        below = -math.inf if self.min is None else self.min - value
        above = -math.inf if self.max is None else value - self.max
        return max(below, above)


Constraints = Annotated[dict[Name, Limit], Field(max_length=MAX_CONSTRAINTS)]
Budget = Annotated[Whole, Field(ge=1, le=MAX_BUDGET)]
Parallel = Annotated[Whole, Field(ge=1, le=MAX_PARALLEL)]
Seconds = Annotated[Number, Field(gt=0, le=366 * 86_400)]
SimulatorName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]


def _strict_json(options: dict[str, JsonValue]) -> dict[str, JsonValue]:
    json.dumps(options, allow_nan=False, ensure_ascii=False).encode()
    return options


Options = Annotated[dict[Name, JsonValue], AfterValidator(_strict_json)]


class Simulator(Schema):
    """A simulator that is built in, or that the workers' operator has registered."""

    name: SimulatorName
    options: Options = Field(default_factory=dict)
    wall_limit_s: Seconds | None = None
    """A run that takes longer is stopped, and fails."""

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        if key in ("command", "function"):
            return (
                f"a {key} can be named only in a file given to `patency run` or to "
                "`patency worker --simulators`; here, give the simulator's name"
            )
        return super()._explain_unknown(key)


class Stop(Schema):
    """Reasons to hand out no more trials, though budget remains."""

    patience: Budget | None = None
    """This many finished trials in a row have not improved on the feasible ones before them."""
    tolerance: Annotated[Number, Field(ge=0, lt=1)] = 1e-3
    """The least improvement that counts, as a share of the objective's interquartile range."""
    time_limit_s: Seconds | None = None
    """This long has passed since the study was created."""


class StudySpec(Schema):
    """What to search, what to aim for and what to stay within."""

    name: Name = "untitled"
    budget: Budget
    """Trials in all. Imported and cancelled ones do not count."""
    seed: Annotated[Whole, Field(ge=0, le=MAX_INTEGER)] | None = None
    method: Method = "auto"
    initial: Annotated[Whole, Field(ge=0, le=MAX_BUDGET)] | None = None
    """Size of the space-filling start. Imported trials count towards it."""
    start: Literal["sobol", "latin-hypercube"] = "sobol"
    """The kind of space-filling start."""
    noisy: bool | None = None
    """Whether a design can give different outputs from run to run. By default, the data decide."""
    stop: Stop = Stop()
    parallel: Parallel | None = None
    """Trials that workers run at once."""
    parameters: Parameters
    objective: Objective
    constraints: Constraints = Field(default_factory=dict)
    simulator: Simulator | None = None
    """Leave out to ask and tell yourself."""

    @field_validator("method", mode="before")
    @classmethod
    def _check_method(cls, method: object) -> object:
        if method not in get_args(Method):
            raise ValueError(unknown("method", str(method)[:200], get_args(Method)))
        return method

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.parameters:
            if name in RESERVED_NAMES:
                raise ValueError(f"parameters.{name}: this name is reserved; choose another")
            if name in self.needed_outputs:
                raise ValueError(f"{name!r} is the name of both a parameter and an output")
        return self

    @model_validator(mode="after")
    def _check_method_fits(self) -> Self:
        if self.is_pareto and self.method not in ("auto", "sobol"):
            raise ValueError(f"method: {self.method} takes one objective; for several, use auto")
        for name, kind in self.parameters.items():
            discrete = isinstance(kind, Choice) or (isinstance(kind, Range) and kind.integer)
            if discrete and self.method == "sqp":
                raise ValueError(f"method: sqp needs slopes, and parameters.{name} is discrete")
        return self

    @property
    def is_pareto(self) -> bool:
        return len(self.objective.signs) > 1

    @property
    def has_model(self) -> bool:
        """Whether the method refits a model after each trial."""
        return self.method not in ("sobol", "sqp")

    @property
    def needed_outputs(self) -> tuple[str, ...]:
        """The outputs that every result must give: objectives, then constraints."""
        return tuple(self.objective.signs | self.constraints)

    @property
    def design_count(self) -> int | None:
        """How many designs lie within the bounds; None if a parameter is continuous."""
        count = 1
        for kind in self.parameters.values():
            if isinstance(kind, Choice):
                count *= len(kind.choices)
            elif isinstance(kind, Range):
                if not kind.integer:
                    return None
                count *= int(kind.high) - int(kind.low) + 1
        return count

    def admits(self, design: Mapping[str, Value]) -> bool:
        """Whether a design lies within the bounds. An old or imported one may not."""
        return all(kind.admits(design[name]) for name, kind in self.parameters.items())
