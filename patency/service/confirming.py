"""Screen cheaply, confirm expensively: run a study's best designs again, on another simulator.

A confirmation is a study of its own, whose trials are fixed from the start, so the two kinds of
result never meet in one model.
"""

from functools import partial
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection

from patency import optimiser
from patency.errors import ConflictError
from patency.optimiser.standing import ranked, recommend
from patency.parameters import Design
from patency.replies import Confirmation, ConfirmationList, Pair
from patency.schema import Schema, Whole
from patency.service import lifecycle
from patency.service.records import NOT_A_JOB, STUDIES, Study, StudyKey, load_history, load_study
from patency.service.studies import insert_study, once
from patency.service.views import view_studies
from patency.solver.catalogue import BUILT_IN
from patency.spec import Simulator, StudySpec
from patency.storage.database import Database
from patency.storage.tables import studies, trials
from patency.trial import Trial, TrialState, judge_outputs

MAX_DESIGNS = 100
MAX_CANDIDATES = 2_000


class Confirm(Schema):
    simulator: Simulator
    """A built-in one keeps those of the study's options that it knows and is not given anew."""
    count: Annotated[Whole, Field(ge=1, le=MAX_DESIGNS)] = 3
    """The best design, and the next best that differ clearly; or a spread of a Pareto front."""


def confirm(
    database: Database, key: StudyKey, asked: Confirm, retry_key: str | None = None
) -> Confirmation:
    with database.write() as connection:
        source = load_study(connection, key)
        begin = partial(_begin, connection, source, asked)
        study_id = once(connection, source.project_id, retry_key, begin)
        return _compare(connection, source, load_study(connection, StudyKey(study_id)))


def _begin(connection: Connection, source: Study, asked: Confirm) -> str:
    if not (best := _best_designs(connection, source, asked.count)):
        raise ConflictError("the study has no feasible trial to confirm")
    terms: dict[str, Any] = {
        "name": f"{source.spec.name[:80]}, confirmed on {asked.simulator.name}",
        "budget": len(best),
        "method": "sobol",
        "stop": {},
        "simulator": _with_inherited_options(asked.simulator, source.spec),
    }
    spec = StudySpec.parse(dict(source.spec) | terms)
    study_id = insert_study(connection, source.project_id, spec, parent=source.id)
    lifecycle.queue(connection, load_study(connection, StudyKey(study_id)), best)
    return study_id


def list_confirmations(database: Database, key: StudyKey) -> ConfirmationList:
    """Oldest first."""
    query = STUDIES.where(studies.c.parent == key.id, NOT_A_JOB).order_by(studies.c.created_at)
    with database.read() as connection:
        source = load_study(connection, key)
        checks = map(Study.from_row, connection.execute(query).all())
        return ConfirmationList(confirmations=[_compare(connection, source, c) for c in checks])


def _with_inherited_options(simulator: Simulator, spec: StudySpec) -> Simulator:
    old = spec.simulator
    if old is None or not (old.name == simulator.name or {old.name, simulator.name} <= {*BUILT_IN}):
        return simulator
    known = BUILT_IN[simulator.name].inputs if simulator.name in BUILT_IN else old.options
    kept = {name: value for name, value in old.options.items() if name in known}
    if old.name != simulator.name:
        kept.pop("accuracy", None)  # it was chosen for screening, and is no part of the physics
    return simulator.model_copy(update={"options": kept | simulator.options})


def _best_designs(connection: Connection, study: Study, count: int) -> list[Design]:
    spec = study.spec
    feasible = load_history(connection, study.id, trials.c.score.is_not(None))
    front = recommend(spec, feasible, study.hyperparameters if spec.has_model else None)
    if spec.is_pareto:
        steps = max(min(count, len(front)) - 1, 1)
        spread = {round(step * (len(front) - 1) / steps) for step in range(min(count, len(front)))}
        return [front[index].parameters for index in sorted(spread)]
    chosen: list[Design] = []
    for design in (t.parameters for t in [*front, *ranked(spec, feasible)[:MAX_CANDIDATES]]):
        if len(chosen) < count and optimiser.planning.clearly_different(spec, design, chosen):
            chosen.append(design)
    return chosen


def _compare(connection: Connection, source: Study, check: Study) -> Confirmation:
    complete = load_history(connection, source.id, trials.c.state == TrialState.COMPLETE)
    originals = {frozenset(trial.parameters.items()): trial for trial in reversed(complete)}
    (view,) = view_studies(connection, [check])
    pairs = [
        Pair(
            trial=original.number,
            parameters=again.parameters,
            original=original.outputs,
            state=again.state,
            confirmed=again.outputs,
            failure=again.failure,
            no_longer_feasible=_is_unsafe(source.spec, again),
        )
        for again in load_history(connection, check.id)
        if (original := originals.get(frozenset(again.parameters.items())))
    ]
    return Confirmation(
        id=check.id, simulator=view.simulator, state=view.state, reason=view.reason, designs=pairs
    )


def _is_unsafe(spec: StudySpec, trial: Trial) -> bool:
    """By the study's present limits, which may have changed since the run."""
    if trial.outputs and trial.outputs.keys() >= {*spec.needed_outputs}:
        return not judge_outputs(spec, trial.outputs).feasible
    return trial.state is TrialState.FAILED or trial.feasible is False
