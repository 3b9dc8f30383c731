"""Find the study that a file stands for, so that running the file again carries on."""

import hashlib
import json
from pathlib import Path

from sqlalchemy import Connection, exists, select

from patency.errors import ConflictError
from patency.service import lifecycle
from patency.service.changes import revise, set_state
from patency.service.projects import DEFAULT_PROJECT, lock_project
from patency.service.records import Study, StudyKey, StudyState, load_study, update_study
from patency.service.studies import insert_study
from patency.spec import StudySpec
from patency.storage.database import Database
from patency.storage.tables import studies, trials
from patency.trial import LEARNED_FROM

_AFRESH = "add --fresh to start a new study; the old one is kept"


def open_study(
    database: Database, path: Path, spec: StudySpec, simulator: str, *, fresh: bool = False
) -> Study:
    """Create or resume the study with this file and name, under the file's present terms.

    `simulator` is what a worker must offer. It differs whenever the file's command does.
    """
    origin = hashlib.sha256(json.dumps([str(path.resolve()), spec.name]).encode()).hexdigest()
    with database.write() as connection:
        project_id = lock_project(connection, DEFAULT_PROJECT)
        study_id = connection.scalar(select(studies.c.id).where(studies.c.origin == origin))
        if study_id is not None:
            study = load_study(connection, StudyKey(study_id), lock=True)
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


def _resume(connection: Connection, study: Study, spec: StudySpec, simulator: str) -> None:
    if study.state is StudyState.CANCELLED:
        raise ConflictError(f"this study was cancelled; {_AFRESH}")
    if study.spec.parameters.keys() != spec.parameters.keys():
        raise ConflictError(
            "a parameter was added or removed since this study began, so its trials would not "
            f"fit. Undo the edit (value = … fixes a parameter), or {_AFRESH}"
        )
    edited = simulator != study.simulator or _options(spec) != _options(study.spec)
    # Before the first result an edit mixes nothing, and is how a typo gets mended.
    if edited and _has_results(connection, study):
        raise ConflictError(
            "the simulator was edited since this study began, and carrying on would mix results "
            f"from different physics. Undo the edit, or {_AFRESH}"
        )
    update_study(connection, study.id, simulator=simulator)
    if spec.seed is None:
        spec = spec.model_copy(update={"seed": study.spec.seed})
    set_state(connection, revise(connection, study, spec), StudyState.RUNNING)


def _options(spec: StudySpec) -> object:
    return spec.simulator and spec.simulator.options


def _has_results(connection: Connection, study: Study) -> bool:
    result = exists().where(
        trials.c.study_id == study.id, trials.c.state.in_(LEARNED_FROM), ~trials.c.imported
    )
    return bool(connection.scalar(select(result)))
