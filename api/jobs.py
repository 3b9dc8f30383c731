"""`/studies/{id}/emulators`, `/calibrations` and `/jobs`: emulating a study's curves."""

from typing import Literal

from fastapi import Response

from patency.api.context import RetryKey, TheContext, TheStudy
from patency.api.downloads import Download, download
from patency.api.errors import documented
from patency.api.guard import guarded_router
from patency.findings import Job, JobList
from patency.service import jobs
from patency.service.jobs import Calibrate, Emulate

router = guarded_router("/studies/{study_id}", "curves")
router.responses |= documented(404)


@router.post("/emulators", status_code=202, responses=documented(409))
def emulate(
    context: TheContext, study: TheStudy, asked: Emulate | None = None, key: RetryKey = None
) -> Job:
    """Start fitting an emulator to the curves of the study's complete trials."""
    return jobs.start_job(context.database, study, asked or Emulate(), key)


@router.post("/calibrations", status_code=202, responses=documented(409))
def calibrate(context: TheContext, study: TheStudy, asked: Calibrate, key: RetryKey = None) -> Job:
    """Start inferring the parameters behind observed curves, within the study's bounds."""
    return jobs.start_job(context.database, study, asked, key)


@router.get("/jobs")
def list_jobs(context: TheContext, study: TheStudy) -> JobList:
    """The study's jobs, oldest first, without their results."""
    return jobs.list_jobs(context.database, study)


@router.get("/jobs/{job_id}")
def get_job(context: TheContext, study: TheStudy, job_id: str) -> Job:
    """A job's progress and, once it is complete, its result."""
    return jobs.get_job(context.database, study, job_id)


@router.get("/jobs/{job_id}/{name}", response_class=Download)
def get_job_file(
    context: TheContext, study: TheStudy, job_id: str, name: Literal["emulator.npz", "samples.csv"]
) -> Response:
    """The emulator, for `patency.Emulator.load`, or a calibration's draws."""
    return download(name, jobs.get_job_file(context.database, study, job_id, name))
