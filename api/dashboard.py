"""`/dashboard`: the pages. They change things through the same calls as any other client."""

import hashlib
import tomllib
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from patency.api.context import MAX_NUMBER, TheContext, TheProject, TheStudy, TrialNumber
from patency.api.guard import guarded_router
from patency.api.pages import study as study_page
from patency.api.pages.responses import page
from patency.api.pages.trial import trial_page
from patency.files import starter_study
from patency.service import fleet, studies
from patency.service.confirming import list_confirmations
from patency.service.jobs import list_jobs
from patency.spec import Method

PAGE_SIZE = 100

router = guarded_router("/dashboard", "dashboard")


@router.get("", response_class=HTMLResponse)
def all_studies(
    context: TheContext, project: TheProject, request: Request, after: str | None = None
) -> Response:
    """The project's studies, the workers and the queue; as JSON for `Accept: application/json`."""
    listed = studies.list_studies(context.database, project, after, PAGE_SIZE)
    workers = fleet.list_workers(context.database)
    totals = fleet.take_census(context.database, project).trials
    if request.headers.get("accept", "").startswith("application/json"):
        return JSONResponse(
            listed.model_dump(mode="json") | workers.model_dump(mode="json") | {"trials": totals}
        )
    return page("studies.html", listed=listed, workers=workers.workers, totals=totals)


@router.get("/new", include_in_schema=False)
def new_study(context: TheContext) -> Response:
    return page(
        "new.html",
        simulators=fleet.list_simulators(context.database).simulators,
        example=tomllib.loads(starter_study()),
        methods=get_args(Method),
    )


@router.get("/{study_id}", include_in_schema=False)
def one_study(
    context: TheContext,
    study: TheStudy,
    request: Request,
    view: Literal["overview", "model", "trials", "curves"] = "overview",
    x: str | None = None,
    y: str | None = None,
    output: str | None = None,
    job: str | None = None,
    sort: Annotated[int, Query(ge=0)] = 0,
    descending: bool = True,
    start: Annotated[int, Query(ge=0, le=MAX_NUMBER)] = 0,
) -> Response:
    database = context.database
    now = studies.get_study(database, study)
    checks, jobs = list_confirmations(database, study), list_jobs(database, study)
    # A page polls. Drawing costs far more than seeing that there is nothing new to draw.
    standing = "".join(each.model_dump_json() for each in (now, checks, jobs))
    tag = f'"{hashlib.sha256(standing.encode()).hexdigest()}"'
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304)
    parts = study_page.StudyPage.load(database, study)
    content: dict[str, Callable[[], dict[str, Any]]] = {
        "overview": parts.overview,
        "model": lambda: parts.model(x, y, output),
        "curves": lambda: parts.curves(job),
        "trials": lambda: parts.trials(sort, descending, start),
    }
    response = page(
        "study.html",
        study=parts.study,
        view=view,
        tag=tag,
        has_jobs=bool(jobs.jobs),
        **content[view](),
    )
    response.headers["ETag"] = tag
    return response


@router.get("/{study_id}/trials/{number}", include_in_schema=False)
def one_trial(context: TheContext, study: TheStudy, number: TrialNumber) -> Response:
    return page("trial.html", **trial_page(context.database, study, number))
