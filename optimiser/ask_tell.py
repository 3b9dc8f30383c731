"""The optimiser on its own, in memory: no server and no database."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, SupportsFloat, overload

import numpy as np

from patency.errors import ConflictError, InvalidInputError, NotFoundError, NothingToAskError
from patency.findings import Diagnostics, Prediction, SobolIndex
from patency.optimiser.insight import Insight
from patency.optimiser.planning import propose, refit
from patency.optimiser.standing import recommend
from patency.optimiser.stopping import check_time
from patency.spec import StudySpec
from patency.trial import Report, Trial, TrialState, check_design, judge, least_infeasible


class Optimiser:
    """Ask for a design, run it however you like, and tell what came out.

    `study` has the keys of a study file. Any number of trials may be out at once.
    """

    def __init__(self, study: Mapping[str, Any] | StudySpec) -> None:
        spec = StudySpec.parse(study)
        seed = secrets.randbits(32) if spec.seed is None else spec.seed
        self.spec = spec.model_copy(update={"seed": seed})
        self._trials: list[Trial] = []
        self._asked: dict[int, Trial] = {}
        self._created = time.monotonic()
        self._fitted: dict[str, Any] | None = None
        # Refits set out from the last ask's, so that looking at `best` changes no later design.
        self._warm_start: dict[str, Any] | None = None

    @property
    def trials(self) -> list[Trial]:
        """Every trial so far, in number order."""
        return [_copy(trial) for trial in self._trials]

    @property
    def best(self) -> Trial | None:
        """The best feasible trial within the bounds; under noise, the best by the model.

        None until there is one, and for a study of several objectives: see `pareto`.
        """
        return None if self.spec.is_pareto else next(iter(self.pareto), None)

    @property
    def pareto(self) -> list[Trial]:
        """The feasible trials that no other beats in every objective, best first in the first."""
        return [_copy(trial) for trial in recommend(self.spec, self._trials, self._fit())]

    @property
    def nearest_miss(self) -> Trial | None:
        """While nothing is feasible, the trial that is least past its limits."""
        miss = None if self.pareto else least_infeasible(self.spec, self._trials)
        return miss and _copy(miss)

    @overload
    def predict(self, designs: Mapping[str, Any]) -> Prediction: ...
    @overload
    def predict(self, designs: Sequence[Mapping[str, Any]]) -> list[Prediction]: ...
    def predict(self, designs: Any) -> Prediction | list[Prediction]:
        """The outputs of a design, or of each of a list, and its chance of being feasible."""
        if isinstance(designs, Mapping):
            return self.predict([designs])[0]
        return self._insight().predict([_plain(design) for design in designs])

    def sensitivity(self) -> dict[str, dict[str, SobolIndex]]:
        """Sobol indices, by output and then by parameter."""
        return self._insight().sensitivity()

    def diagnostics(self) -> dict[str, Diagnostics]:
        """For each output, how well each trial is predicted from the others."""
        return self._insight().diagnostics()

    def ask(self) -> Trial:
        """A new trial to run. If there is none, raises NothingToAskError, which says why."""
        if len(self._asked) >= self.spec.budget:
            raise NothingToAskError(f"the budget of {self.spec.budget} trials is spent")
        check_time(self.spec.stop, time.monotonic() - self._created)
        self._warm_start = self._fit()
        number = len(self._trials)
        design = next(propose(self.spec, self._trials, self._warm_start))
        self._trials.append(Trial(number, TrialState.RUNNING, design))
        self._asked[number] = _copy(self._trials[number])
        return self._asked[number]

    def tell(
        self,
        trial: Trial | int,
        outputs: Mapping[str, SupportsFloat | None] | None = None,
        *,
        failed: str | None = None,
    ) -> Trial:
        """Report a trial's outputs, or why there are none. Telling the same again is harmless."""
        known = self._find(trial)
        told = self._finished(known, outputs, failed)
        if known.state == TrialState.RUNNING:
            self._trials[known.number] = told
            self._fitted = None
        elif told != known:
            raise ConflictError(f"trial {known.number} already has a different result")
        return _copy(told)

    def add(
        self,
        parameters: Mapping[str, object],
        outputs: Mapping[str, SupportsFloat | None] | None = None,
        *,
        failed: str | None = None,
    ) -> Trial:
        """Learn from a run made elsewhere. It takes no budget, and may lie outside the bounds."""
        design = check_design(self.spec, _plain(parameters))
        trial = Trial(len(self._trials), TrialState.RUNNING, design, imported=True)
        self._trials.append(self._finished(trial, outputs, failed))
        self._fitted = None
        return _copy(self._trials[-1])

    def _fit(self) -> dict[str, Any]:
        if self._fitted is None:
            self._fitted = refit(self.spec, self._trials, self._warm_start)
        return self._fitted

    def _insight(self) -> Insight:
        return Insight(self.spec, self._trials, self._fit())

    def _find(self, trial: object) -> Trial:
        number = trial.number if isinstance(trial, Trial) else trial
        if isinstance(number, bool) or not isinstance(number, int | np.integer):
            raise InvalidInputError("trial", "expected a trial from ask(), or its number")
        if not 0 <= number < len(self._trials):
            raise NotFoundError(f"there is no trial {number}")
        known = self._trials[number]
        ours = trial is self._asked.get(known.number)  # whatever the caller has done to it since
        if isinstance(trial, Trial) and not ours and trial.parameters != known.parameters:
            raise InvalidInputError("trial", f"this trial {number} is from another optimiser")
        return known

    def _finished(self, trial: Trial, outputs: object, failed: str | None) -> Trial:
        report = Report.parse({"outputs": _plain(outputs), "failed": failed})
        return replace(trial, **asdict(judge(self.spec, report)))


def _plain(values: Any) -> Any:
    """A mapping with Python's scalars for NumPy's. Anything else is left for the schema."""
    if not isinstance(values, Mapping):
        return values
    return {
        name: value.item()
        if isinstance(value, np.generic | np.ndarray) and not value.ndim
        else value
        for name, value in values.items()
    }


def _copy(trial: Trial) -> Trial:
    """A trial whose dictionaries the caller may change without rewriting the history."""
    outputs = None if trial.outputs is None else dict(trial.outputs)
    return replace(trial, parameters=dict(trial.parameters), outputs=outputs)
