"""Notice noise. Under it the best value is partly luck, so the model picks the best trial."""

from typing import Any

from patency.emulator.regression import is_noisy
from patency.optimiser.front import non_dominated
from patency.optimiser.history import History
from patency.optimiser.surrogate import MAX_TUNING_POINTS, Modelling, Stored, Surrogate, load_kernel
from patency.spec import StudySpec

MAX_CANDIDATES = 2_000


def assess_noise(
    spec: StudySpec, history: History, modelling: Modelling, kernels: Stored, previous: Stored
) -> dict[str, Any]:
    """What a refit stores: the `noisy` outputs and, if there are any, the trials `recommended`.

    The test costs more than the refit, so its `verdicts` stand until the kernels' next review.
    """
    outputs = kernels.get("outputs", {})
    standing = previous.get("reviewed_at") == kernels.get("reviewed_at") and spec.noisy is None
    verdicts: dict[str, bool] = dict(previous.get("verdicts", {})) if standing else {}
    for name in outputs.keys() - verdicts.keys() if spec.noisy is None else ():
        data = modelling.data(history, name, MAX_TUNING_POINTS)
        verdicts[name] = is_noisy(load_kernel(outputs[name], history.space), *data)
    noisy = [name for name in outputs if verdicts.get(name, spec.noisy)]
    chosen = _recommended(history, modelling, kernels, noisy) if noisy else []
    return {"noisy": noisy, "verdicts": dict(sorted(verdicts.items())), "recommended": chosen}


def _recommended(
    history: History, modelling: Modelling, kernels: Stored, noisy: list[str]
) -> list[int]:
    surrogate = Surrogate.of(history, modelling, kernels)
    rows = history.ranking[history.feasible[history.ranking]][:MAX_CANDIDATES]
    # A run may have met a noisy limit by luck, as it may have had a good objective.
    for name in noisy:
        model, output = surrogate.outputs[name], history.outputs[name]
        expected = model.warp.inverse(model.process.predict_mean(history.points[rows]))
        safe = (output.low <= expected) & (expected <= output.high)
        rows = rows[safe] if safe.any() else rows
    costs = history.costs[rows]
    for column, name in enumerate(history.objectives):
        if name in noisy:
            costs[:, column] = surrogate.outputs[name].process.predict_mean(history.points[rows])
    return [int(number) for number in history.numbers[rows[non_dominated(costs)]]]
