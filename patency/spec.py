"""A study's terms: one schema for the TOML file, the Python dict and the HTTP body."""

import json
import math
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
from pydantic_core import from_json

from patency.errors import unknown
from patency.parameters import MAX_INTEGER, Choice, Parameters, Range, Value
from patency.schema import AtMost, Name, Number, Schema, Whole

MAX_BUDGET = 1_000_000
MAX_CONSTRAINTS = 100
MAX_OBJECTIVES = 3
MAX_OPTIONS = 1_000
MAX_HYPERCUBE = 10_000  # designs, which are all made at once
MAX_PARALLEL = 10_000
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


def _listed(names: object) -> object:
    return (names,) if isinstance(names, str) else names


Names = Annotated[
    tuple[Name, ...],
    AtMost(MAX_OBJECTIVES),
    BeforeValidator(_listed, json_schema_input_type=Name | list[Name]),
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
            raise ValueError(f"min ({self.min:.15g}) must be less than max ({self.max:.15g})")
        return self

    def excess(self, value: float) -> float:
        """How far `value` is past the nearer end: zero or negative when it is safe."""
        below = -math.inf if self.min is None else self.min - value
        above = -math.inf if self.max is None else value - self.max
        return max(below, above)


Constraints = Annotated[dict[Name, Limit], AtMost(MAX_CONSTRAINTS)]
Budget = Annotated[Whole, Field(ge=1, le=MAX_BUDGET)]
Parallel = Annotated[Whole, Field(ge=1, le=MAX_PARALLEL)]
Seconds = Annotated[Number, Field(gt=0, le=366 * 86_400)]
SimulatorName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]


def _strict_json(options: dict[str, JsonValue]) -> dict[str, JsonValue]:
    text = json.dumps(options, allow_nan=False, ensure_ascii=False).encode()
    try:
        # What is stored must be read back, within other documents, by a parser that goes 200 deep.
        from_json(b"[" * 100 + text + b"]" * 100)
    except ValueError:
        raise ValueError("they are nested over 100 deep") from None
    return options


Options = Annotated[dict[Name, JsonValue], AtMost(MAX_OPTIONS), AfterValidator(_strict_json)]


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
        if self.start == "latin-hypercube" and (self.initial or 0) > MAX_HYPERCUBE:
            raise ValueError(f"initial: a Latin hypercube has at most {MAX_HYPERCUBE:,} designs")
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
