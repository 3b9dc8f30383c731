"""The kinds of parameter, and their values."""

import math
import numbers
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from patency.schema import AtMost, Name, Number, Schema

MAX_PARAMETERS = 200
MAX_CHOICES = 1_000
MAX_INTEGER = 2**53  # past this a double, and so JSON, skips whole numbers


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
Design = Annotated[dict[str, Value], AtMost(MAX_PARAMETERS)]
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
            raise ValueError(f"low equals high; to fix a parameter write value = {self.low:.15g}")
        if self.low > self.high:
            raise ValueError(f"low ({self.low:.15g}) must be less than high ({self.high:.15g})")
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

    choices: Annotated[tuple[Value, ...], Field(min_length=1), AtMost(MAX_CHOICES)]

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
Parameters = Annotated[dict[Name, Parameter], Field(min_length=1), AtMost(MAX_PARAMETERS)]
