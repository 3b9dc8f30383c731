"""`/studies`"""

from typing import Annotated

from fastapi import Query, Response

from patency.api.context import RetryKey, TheContext, TheProject, TheStudy
from patency.api.errors import documented
from patency.api.guard import guarded_router
from patency.replies import Confirmation, ConfirmationList, StudyPage, StudyView
from patency.service import changes, confirming, studies
from patency.service.changes import StudyChange
from patency.service.confirming import Confirm
from patency.spec import StudySpec

router = guarded_router("/studies", "studies")


@router.post("", status_code=201, responses=documented(413))
def create_study(
    context: TheContext,
    project: TheProject,
    spec: StudySpec,
    response: Response,
    key: RetryKey = None,
    paused: bool = False,
) -> StudyView:
    """Start a study. A study file is accepted too, with `Content-Type: application/toml`.

    Start it `paused` to import earlier runs before any budget is spent.
    """
    study = studies.create_study(context.database, project, spec, key, paused=paused)
    context.on_change()
    response.headers["Location"] = f"/studies/{study.id}"
    return study


@router.get("")
def list_studies(
    context: TheContext,
    project: TheProject,
    after: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> StudyPage:
    """The project's studies, newest first."""
    return studies.list_studies(context.database, project, after, limit)


@router.get("/{study_id}", responses=documented(404))
def get_study(context: TheContext, study: TheStudy) -> StudyView:
    """A study's terms, progress, best trial and model."""
    return studies.get_study(context.database, study)


@router.patch("/{study_id}", responses=documented(404, 409))
def change_study(context: TheContext, study: TheStudy, change: StudyChange) -> StudyView:
    """Pause, resume or cancel a study, or change its budget, bounds or limits.

    Every trial still informs the model; `feasible` and `best` follow the new terms. A larger
    budget reopens a finished study.
    """
    changed = changes.change_study(context.database, study, change)
    context.on_change()
    return changed


@router.delete("/{study_id}", status_code=204, responses=documented(404))
def delete_study(context: TheContext, study: TheStudy) -> None:
    """Remove a study for good, with its trials, logs and artefacts."""
    studies.delete_study(context.database, study)


@router.post("/{study_id}/confirmations", status_code=201, responses=documented(404, 409))
def confirm(
    context: TheContext, study: TheStudy, asked: Confirm, key: RetryKey = None
) -> Confirmation:
    """Run the study's best designs again, on another simulator or at another accuracy."""
    confirmation = confirming.confirm(context.database, study, asked, key)
    context.on_change()
    return confirmation


@router.get("/{study_id}/confirmations", responses=documented(404))
def list_confirmations(context: TheContext, study: TheStudy) -> ConfirmationList:
    """Both results of each design that was run again, and whether it is no longer feasible."""
    return confirming.list_confirmations(context.database, study)
