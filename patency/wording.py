"""Numbers and terms in words, the same in the terminal and on a page."""

from patency.parameters import Choice, Fixed, Parameter, Range, Value
from patency.replies import Imported, StudyView, TrialView
from patency.spec import Limit, StudySpec
from patency.trial import Trial, TrialState

_UNITS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"))


def number(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "NaN" if value is None else str(value)


def duration(seconds: float) -> str:
    for least, size, unit in _UNITS:
        if seconds >= least:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def bounds(kind: Parameter) -> str:
    match kind:
        case Range():
            return f"{number(kind.low)} to {number(kind.high)}" + (", log" if kind.log else "")
        case Choice():
            return f"of {len(kind.choices)} choices"
        case Fixed():
            return "fixed"


def searched(kind: Parameter, value: Value) -> str:
    """The bounds, and whether a design lies on one: a better one may lie beyond."""
    on_a_bound = isinstance(kind, Range) and value in (kind.low, kind.high)
    return bounds(kind) + "; at the bound" * on_a_bound


def aim(spec: StudySpec, output: str) -> str:
    sign, limit = spec.objective.signs.get(output), spec.constraints.get(output)
    terms = [] if sign is None else ["minimised" if sign > 0 else "maximised"]
    ends = (("at least", limit.min), ("at most", limit.max)) if limit else ()
    return ", ".join(terms + [f"{words} {number(end)}" for words, end in ends if end is not None])


def differences(old: StudySpec, new: StudySpec) -> list[str]:
    """A line for each change of budget, bounds or aim."""

    def worded(spec: StudySpec) -> dict[str, str]:
        ranges = {name: bounds(kind) for name, kind in spec.parameters.items()}
        aims = {name: aim(spec, name) for name in spec.needed_outputs}
        return {"budget": str(spec.budget)} | ranges | aims

    was, now = worded(old), worded(new)
    return [
        f"{name}: {now.get(name, 'free')} (was {was.get(name, 'free')})"
        for name in was | now
        if was.get(name) != now.get(name)
    ]


def margin(value: float, limit: Limit) -> str:
    """To the nearer end of the limit."""
    if not (excess := limit.excess(value)):
        return "exactly on the limit"
    end = min((e for e in (limit.min, limit.max) if e is not None), key=lambda e: abs(value - e))
    if -1e-4 * abs(end) < excess < 0:
        return "just within the limit"
    share = f" ({100 * abs(excess / end):.2g}%)" if abs(excess) < 0.99 * abs(end) else ""
    return f"{abs(excess):.3g}{share} {'past the limit' if excess > 0 else 'to spare'}"


def tally(study: StudyView) -> str:
    shown = (state for state in TrialState if study.counts[state] or state == "complete")
    of_which = f" ({study.imported} imported)" if study.imported else ""
    return ", ".join(f"{study.counts[state]} {state}" for state in shown) + of_which


def result_of(study: StudyView, trial: Trial | TrialView) -> str:
    if trial.state is not TrialState.COMPLETE:
        return trial.state.value
    if trial.number in study.recommended_numbers:
        return "on the front" if study.is_pareto else "best"
    if not trial.feasible:
        return "infeasible"
    return "feasible" if study.admits(trial.parameters) else "out of bounds"


def imported(done: Imported) -> str:
    kinds = {"failed": done.failed, "outside the bounds": done.out_of_bounds}
    among = "".join(f", {count} {kind}" for kind, count in kinds.items() if count)
    skipped = f" Skipped {done.skipped}, as known or unfinished." if done.skipped else ""
    runs = "run" if done.imported == 1 else "runs"
    return "\nNote: ".join([f"Imported {done.imported} {runs}{among}.{skipped}", *done.notes])
