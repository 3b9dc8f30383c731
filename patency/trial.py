"""A trial, and how a study's terms judge its result."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from patency.errors import InvalidInputError, unknown
from patency.parameters import Design, Range
from patency.schema import AtMost, Name, Schema
from patency.spec import StudySpec

MAX_OUTPUTS = 1_000
MAX_FAILURE_CHARACTERS = 2_000

Outputs = dict[str, float | None]
"""None stands for NaN and infinity, which JSON cannot hold."""


class TrialState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETE = "complete"
    FAILED = "failed"  # the simulator gave no result, and the classifier learns from that
    LOST = "lost"  # the machines that ran it vanished; nothing is learned
    CANCELLED = "cancelled"


PENDING = (TrialState.QUEUED, TrialState.RUNNING)
LEARNED_FROM = (TrialState.COMPLETE, TrialState.FAILED)


@dataclass(frozen=True, slots=True)
class Trial:
    """One design and what became of it. Trials are numbered from 0."""

    number: int
    state: TrialState
    parameters: Design
    outputs: Outputs | None = None
    feasible: bool | None = None
    """Whether every output is within its limits; None unless the trial is complete."""
    failure: str | None = None
    imported: bool = False


def _unwrapped(value: object) -> object:
    """R writes every value as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _reason(flag: object) -> object:
    if isinstance(flag, bool):
        return "no reason was given" if flag else None
    return flag


def _storable(reason: str) -> str:
    return reason.replace("\0", "")[:MAX_FAILURE_CHARACTERS]


class Report(Schema):
    """What a run gave: outputs, or the reason why there are none."""

    outputs: Annotated[dict[Name, Any], AtMost(MAX_OUTPUTS)] | None = None
    """Numbers by name. Anything else is ignored, unless the study needs it."""
    failed: Annotated[
        Annotated[str, Field(min_length=1), AfterValidator(_storable)] | None,
        BeforeValidator(_reason, json_schema_input_type=str | bool | None),
    ] = None

    @model_validator(mode="before")
    @classmethod
    def _heed_a_failure_among_the_outputs(cls, data: Any) -> Any:
        outputs = data.get("outputs") if isinstance(data, Mapping) else None
        if isinstance(outputs, Mapping) and (flag := _unwrapped(outputs.get("failed"))):
            return {**data, "outputs": None, "failed": flag if isinstance(flag, str) else True}
        return data

    @model_validator(mode="after")
    def _check_one_ending(self) -> Self:
        if (self.outputs is None) == (self.failed is None):
            raise ValueError("give either outputs or failed, the reason why there are none")
        return self


@dataclass(frozen=True, slots=True)
class Verdict:
    """A report as a study's terms see it: the fields that it sets on a trial."""

    state: TrialState
    outputs: Outputs | None
    feasible: bool | None
    failure: str | None


def judge(spec: StudySpec, report: Report) -> Verdict:
    """Refuse a report that lacks a needed output; fail one in which it is not a number."""
    if report.outputs is None:
        return Verdict(TrialState.FAILED, None, None, report.failed)
    return judge_outputs(spec, read_outputs(spec, report.outputs))


_NUMBER: TypeAdapter[float | None] = TypeAdapter(float | None)


def read_outputs(spec: StudySpec, given: Mapping[str, object]) -> Outputs:
    """The numbers among what a run gave, whether a worker or a client brings it."""
    outputs: Outputs = {}
    for name, written in given.items():
        value = _unwrapped(written)
        if isinstance(value, bool) and name in spec.objective.signs:
            raise InvalidInputError(f"outputs.{name}", "expected a number, not true or false")
        try:
            number = _NUMBER.validate_python(value)
        except ValueError:
            if name in spec.needed_outputs:
                cause = f"expected a number, not {written!r:.100}"
                raise InvalidInputError(f"outputs.{name}", cause) from None
        else:
            outputs[name] = number if number is not None and math.isfinite(number) else None
    return outputs


def judge_outputs(spec: StudySpec, outputs: Outputs) -> Verdict:
    needed = spec.needed_outputs
    for name in needed:
        if name not in outputs:
            given = ", ".join(list(outputs)[:20]) or "none"
            raise InvalidInputError(
                f"outputs.{name}", f"the study needs this output (given: {given})"
            )
    values = {name: value for name in needed if (value := outputs[name]) is not None}
    if undefined := [name for name in needed if name not in values]:
        failure = f"not a finite number: {', '.join(undefined)}"
        return Verdict(TrialState.FAILED, outputs, None, failure)
    feasible = all(limit.excess(values[name]) <= 0 for name, limit in spec.constraints.items())
    return Verdict(TrialState.COMPLETE, outputs, feasible, None)


def score(spec: StudySpec, design: Design, result: Verdict | Trial) -> float | None:
    """The first objective, signed so that less is better; None if the trial cannot be the best."""
    if not (result.feasible and result.outputs and spec.admits(design)):
        return None
    name, sign = next(iter(spec.objective.signs.items()))
    value = result.outputs[name]
    return None if value is None else sign * value


def least_infeasible(spec: StudySpec, trials: Iterable[Trial]) -> Trial | None:
    """The nearest miss. Each limit's excess is measured against the worst that was seen."""
    misses = [t for t in trials if t.feasible is False and spec.admits(t.parameters)]
    totals = [0.0] * len(misses)
    for name, limit in spec.constraints.items():
        excesses = [max(0.0, limit.excess((t.outputs or {})[name] or 0.0)) for t in misses]
        worst = max(excesses, default=0.0) or 1.0
        totals = [total + excess / worst for total, excess in zip(totals, excesses, strict=True)]
    return misses[totals.index(min(totals))] if misses else None


class _Design(Schema):
    parameters: Design


def check_design(spec: StudySpec, given: Mapping[str, object]) -> Design:
    """The design of a run made elsewhere, in the study's order. It may lie outside the bounds."""
    design = _Design.parse({"parameters": given}).parameters
    for name in design.keys() - spec.parameters.keys():
        raise InvalidInputError("parameters", unknown("parameter", name, spec.parameters))
    for name, kind in spec.parameters.items():
        if name not in design:
            raise InvalidInputError(f"parameters.{name}", "the study needs this parameter")
        if isinstance(kind, Range) and isinstance(design[name], str | bool):
            raise InvalidInputError(f"parameters.{name}", f"{design[name]!r} is not a number")
    return {name: design[name] for name in spec.parameters}


def clock_of(series: Iterable[str]) -> str | None:
    """The series that holds the others' times: the first named `t`, `time` or such as `time_s`."""
    return next((name for name in series if name.casefold().split("_")[0] in ("t", "time")), None)
