"""Numbers and terms in words, the same in the terminal and on a page."""

from patency.replies import StudyView
from patency.spec import Choice, Fixed, Limit, Parameter, Range, StudySpec
from patency.trial import TrialState

_UNITS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"))


def number(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "NaN" if value is None else str(value)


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


def aim(spec: StudySpec, output: str) -> str:
    sign, limit = spec.objective.signs.get(output), spec.constraints.get(output)
    terms = [] if sign is None else ["minimised" if sign > 0 else "maximised"]
    ends = (("at least", limit.min), ("at most", limit.max)) if limit else ()
    return ", ".join(terms + [f"{words} {number(end)}" for words, end in ends if end is not None])


def margin(value: float, limit: Limit) -> str:
    """To the nearer end of the limit."""
    if not (excess := limit.excess(value)):
        return "exactly on the limit"
    end = min((e for e in (limit.min, limit.max) if e is not None), key=lambda e: abs(value - e))
    share = f" ({100 * abs(excess / end):.2g}%)" if abs(excess) < 0.99 * abs(end) else ""
    return f"{abs(excess):.3g}{share} {'past the limit' if excess > 0 else 'to spare'}"


def tally(study: StudyView) -> str:
    shown = (state for state in TrialState if study.counts[state] or state == "complete")
    return ", ".join(f"{study.counts[state]} {state}" for state in shown)
