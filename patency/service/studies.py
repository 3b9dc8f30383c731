"""Create, read and delete studies."""

import secrets
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection, delete, insert, select, tuple_

from patency.errors import InvalidInputError
from patency.replies import StudyPage, StudyState, StudyView
from patency.service.records import NOT_A_JOB, STUDIES, Study, StudyKey, load_study, update_study
from patency.service.views import view_studies
from patency.solver.catalogue import check_study
from patency.spec import StudySpec
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import projects, studies


def create_study(
    database: Database,
    project_id: int,
    spec: StudySpec,
    retry_key: str | None = None,
    *,
    paused: bool = False,
) -> StudyView:
    columns = {"state": StudyState.PAUSED, "reason": "paused on request"} if paused else {}
    with database.write() as connection:
        make = partial(insert_study, connection, project_id, spec, **columns)
        study_id = once(connection, project_id, retry_key, make)
    return get_study(database, StudyKey(study_id))


def once(
    connection: Connection, project_id: int, retry_key: str | None, make: Callable[[], str]
) -> str:
    """The id of a new study from `make`, or of the one that an earlier try with this key made."""
    if not retry_key:
        return make()
    project = select(projects.c.id).where(projects.c.id == project_id)
    connection.execute(project.with_for_update(key_share=True))
    origin = f"{project_id}:{retry_key}"
    study_id: str | None = connection.scalar(select(studies.c.id).where(studies.c.origin == origin))
    if study_id is None:
        update_study(connection, study_id := make(), origin=origin)
    return study_id


def insert_study(
    connection: Connection, project_id: int, spec: StudySpec, **columns: object
) -> str:
    check_study(spec)
    if spec.seed is None:
        spec = spec.model_copy(update={"seed": secrets.randbelow(2**31)})
    study_id = secrets.token_hex(6)
    row = {
        "id": study_id,
        "project_id": project_id,
        "spec": spec.model_dump(mode="json"),
        "state": StudyState.RUNNING,
        "simulator": spec.simulator and spec.simulator.name,
        "budget": spec.budget,
        "created_at": NOW,
    }
    connection.execute(insert(studies).values(row | columns))
    return study_id


def get_study(database: Database, key: StudyKey) -> StudyView:
    with database.read() as connection:
        return view_studies(connection, [load_study(connection, key)])[0]


def list_studies(database: Database, project_id: int, after: str | None, limit: int) -> StudyPage:
    """A project's studies, newest first."""
    query = (
        STUDIES.where(studies.c.project_id == project_id, NOT_A_JOB)
        .order_by(studies.c.created_at.desc(), studies.c.id.desc())
        .limit(limit + 1)
    )
    if after is not None:
        query = query.where(tuple_(studies.c.created_at, studies.c.id) < _position(after))
    with database.read() as connection:
        found = [Study.from_row(row) for row in connection.execute(query)]
        page = found[:limit]
        cursor = f"{page[-1].id}-{page[-1].created_at!r}" if found[limit:] else None
        return StudyPage(studies=view_studies(connection, page), next=cursor)


def _position(cursor: str) -> tuple[float, str]:
    study_id, _, created_at = cursor.partition("-")
    try:
        return float(created_at), bytes.fromhex(study_id).hex()
    except ValueError:
        raise InvalidInputError("after", "expected the `next` of an earlier page") from None


def delete_study(database: Database, key: StudyKey) -> None:
    """Remove a study with all its trials and files. Its simulations stop at their heartbeats."""
    with database.write() as connection:
        study = load_study(connection, key, lock=True)
        its_jobs = (studies.c.parent == study.id) & ~NOT_A_JOB
        connection.execute(delete(studies).where((studies.c.id == study.id) | its_jobs))
