"""The base of every model of users' input, and the field types that they share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from annotated_types import GroupedMetadata, MaxLen
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from patency.errors import InvalidInputError, Problem, unknown

MAX_PROBLEMS = 20


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _printable(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("must not hold control characters")
    return text


@dataclass(frozen=True)
class AtMost(GroupedMetadata):
    """A collection's greatest length. Pydantic alone would first check every item, and a
    million bad ones take gigabytes to describe."""

    items: int

    def __iter__(self) -> Iterator[object]:
        yield MaxLen(self.items)
        yield BeforeValidator(self._check)

    def _check(self, given: object) -> object:
        if isinstance(given, list | tuple | dict) and len(given) > self.items:
            raise ValueError(f"expected at most {self.items:,} items, not {len(given):,}")
        return given


Number = Annotated[FiniteFloat, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class Schema(BaseModel):
    """Immutable, checked input. An unknown key is an error that offers the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @classmethod
    def parse(cls, data: object, *, under: str = "") -> Self:
        """Check `data`; errors name their field, below the dotted path `under`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise invalid_input(error.errors(), under=under) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        strangers = [str(key) for key in data if key not in cls.model_fields]
        if strangers:
            details = [
                InitErrorDetails(
                    type="value_error",
                    loc=(ascii(key)[1:-1],) if not key.isprintable() else (key,),
                    input=None,
                    ctx={"error": cls._explain_unknown(key[:200])},
                )
                for key in strangers[:MAX_PROBLEMS]
            ]
            raise ValidationError.from_exception_data(cls.__name__, details)
        return data

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        return unknown("key", key, cls.model_fields)


def invalid_input(errors: Iterable[Mapping[str, Any]], *, under: str = "") -> InvalidInputError:
    """Pydantic's list of errors as one of ours."""
    first, *others = (
        Problem(
            ".".join(str(part) for part in (under, *error["loc"]) if part != ""),
            error["msg"].removeprefix("Value error, "),
        )
        for error, _ in zip(errors, range(MAX_PROBLEMS), strict=False)
    )
    return InvalidInputError(*first, *others)
