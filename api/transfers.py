"""A study as a file: exports, the report, and a whole study coming in."""

from typing import Literal

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from patency.api.context import RetryKey, TheContext, TheProject, TheStudy
from patency.api.downloads import Download, download
from patency.api.errors import documented
from patency.api.guard import guarded_router, takes_a_file
from patency.api.pages.study import report
from patency.files import MAX_FILE_BYTES
from patency.replies import StudyView
from patency.service import archive
from patency.service.overview import get_overview
from patency.tables.writing import rows_of, to_csv, to_xlsx

router = guarded_router("", "studies")


@router.get("/studies/{study_id}/export.{kind}", response_class=Download, responses=documented(404))
def export(
    context: TheContext, study: TheStudy, kind: Literal["csv", "xlsx", "json", "html"]
) -> Response:
    """The trials as a table, the whole study as JSON, or the report as one HTML file."""
    if kind == "json":
        content = archive.export_study(context.database, study).model_dump_json().encode()
    elif kind == "html":
        content = report(context.database, study).encode()
    else:
        overview = get_overview(context.database, study)
        content = (to_csv if kind == "csv" else to_xlsx)(rows_of(overview.study, overview.trials))
    return download(f"study-{study.id}.{kind}", content)


@router.post(
    "/archives",
    status_code=201,
    responses=documented(413),
    openapi_extra=takes_a_file(MAX_FILE_BYTES),
)
async def import_study(
    context: TheContext, project: TheProject, request: Request, key: RetryKey = None
) -> StudyView:
    """Make a study from the body of `export.json`, with its trials, logs, curves and artefacts."""

    def restore(body: bytes) -> StudyView:
        return archive.import_study(context.database, project, archive.read_archive(body), key)

    study = await run_in_threadpool(restore, await request.body())
    context.on_change()
    return study
