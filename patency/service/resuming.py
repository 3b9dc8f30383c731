"""Find the study that a file stands for, so that running the file again carries on."""

import hashlib
import json
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, exists, or_, select

from patency.errors import ConflictError
from patency.replies import StudyState
from patency.service import lifecycle
from patency.service.changes import revise, set_state
from patency.service.projects import DEFAULT_PROJECT, lock_project
from patency.service.records import Study, StudyKey, load_study, update_study
from patency.service.studies import insert_study
from patency.spec import StudySpec
from patency.storage.database import Database
from patency.storage.tables import studies, trials
from patency.trial import TrialState

_AFRESH = "add --fresh to start a new study; the old one is kept"


def open_study(
    database: Database,
    path: Path,
    spec: StudySpec,
    simulator: str,
    *,
    fresh: bool = False,
    same_physics: bool = False,
) -> Study:
    """Create or resume the study with this file and name, under the file's present terms.

    `simulator` is what a worker must offer. It differs whenever the file's command or its
    scripts do; `same_physics` is the user's word that the results do not.
    """
    origin = hashlib.sha256(json.dumps([str(path.resolve()), spec.name]).encode()).hexdigest()
    with database.write() as connection:
        project_id = lock_project(connection, DEFAULT_PROJECT)
        study_id = connection.scalar(select(studies.c.id).where(studies.c.origin == origin))
        if study_id is not None:
            study = load_study(connection, StudyKey(study_id), lock=True)
            edited = simulator != study.simulator or _options(spec) != _options(study.spec)
            if edited and not (fresh or same_physics):
                fresh = _must_start_again(connection, study)
            if fresh:
                update_study(connection, study_id, origin=None)
                lifecycle.pause(connection, study, "its file was started afresh")
            else:
                _resume(connection, study, spec, simulator)
        if study_id is None or fresh:
            study_id = insert_study(
                connection, project_id, spec, origin=origin, simulator=simulator
            )
        return load_study(connection, StudyKey(study_id))


def _must_start_again(connection: Connection, study: Study) -> bool:
    """For an edited simulator. If all that it ever did was fail, it has just been mended: those
    failures must neither teach nor cost anything, and there is nothing to lose."""

    def any_trial(*which: ColumnElement[bool]) -> bool:
        return bool(
            connection.scalar(select(exists().where(trials.c.study_id == study.id, *which)))
        )

    ended = trials.c.state.in_([TrialState.COMPLETE, TrialState.FAILED, TrialState.LOST])
    if not any_trial(ended, ~trials.c.imported):
        return False
    if any_trial(or_(trials.c.state == TrialState.COMPLETE, trials.c.imported)):
        raise ConflictError(
            "the simulator was edited since this study began, and carrying on would mix results "
            f"from different physics. Undo the edit, or {_AFRESH}. If the edit changes no result, "
            "add --same-physics"
        )
    return True


def _resume(connection: Connection, study: Study, spec: StudySpec, simulator: str) -> None:
    if study.state is StudyState.CANCELLED:
        raise ConflictError(f"this study was cancelled; {_AFRESH}")
    if study.spec.parameters.keys() != spec.parameters.keys():
        raise ConflictError(
            "a parameter was added or removed since this study began, so its trials would not "
            f"fit. Undo the edit (value = … fixes a parameter), or {_AFRESH}"
        )
    update_study(connection, study.id, simulator=simulator)
    if spec.seed is None:
        spec = spec.model_copy(update={"seed": study.spec.seed})
    set_state(connection, revise(connection, study, spec), StudyState.RUNNING)


def _options(spec: StudySpec) -> object:
    return spec.simulator and spec.simulator.options
