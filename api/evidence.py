"""`/studies/{id}/trials/{number}/…`: what a worker's run left behind."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from patency.api.context import MAX_NUMBER, TheContext, TheStudy, TrialNumber
from patency.api.downloads import NO_SNIFF, Download, download
from patency.api.errors import documented
from patency.api.guard import guarded_router
from patency.service import evidence
from patency.service.evidence import ArtefactList, AttemptList, Curves

router = guarded_router("/studies/{study_id}/trials/{number}", "trials")
router.responses |= documented(404)


@router.get("/attempts")
def list_attempts(context: TheContext, study: TheStudy, number: TrialNumber) -> AttemptList:
    """Each time that a worker ran the trial, and how that ended."""
    return evidence.list_attempts(context.database, study, number)


@router.get("/log", response_class=PlainTextResponse)
def get_log(
    context: TheContext,
    study: TheStudy,
    number: TrialNumber,
    attempt: Annotated[int | None, Query(ge=1, le=MAX_NUMBER)] = None,
) -> Response:
    """What the simulator has printed, also while it runs. A long log loses its middle."""
    log = evidence.get_log(context.database, study, number, attempt)
    return PlainTextResponse(log, headers=NO_SNIFF)


@router.get("/series")
def get_series(context: TheContext, study: TheStudy, number: TrialNumber) -> Curves:
    """The curves that the simulator reported, by name."""
    return evidence.get_series(context.database, study, number)


@router.get("/artefacts")
def list_artefacts(context: TheContext, study: TheStudy, number: TrialNumber) -> ArtefactList:
    """The files that were kept from the trial's work folder."""
    return evidence.list_artefacts(context.database, study, number)


@router.get("/artefacts/{name:path}", response_class=Download)
def get_artefact(context: TheContext, study: TheStudy, number: TrialNumber, name: str) -> Response:
    """Download one."""
    return download(name, evidence.get_artefact(context.database, study, number, name))
