"""How a worker takes part in a job: it offers to run them, and fetches what each needs."""

from typing import Any

from patency.service import jobs
from patency.service.claims import Claim
from patency.service.records import JOB_SIMULATOR, StudyKey
from patency.storage.database import Database
from patency.worker.simulators import Definition, Offer

RUNS_FILE, EARLIER_FILE = "runs.jsonl", "earlier.npz"

_KEPT = (jobs.RESULT_FILE, jobs.EMULATOR_FILE, jobs.SAMPLES_FILE)
JOB_OFFERS = {
    JOB_SIMULATOR: Offer("", Definition(function="patency.worker.curves:run_job", artefacts=_KEPT))
}


def files_for(database: Database, claim: Claim) -> dict[str, bytes]:
    """For the work folder: a child process has no way into the database."""
    if claim.simulator != JOB_SIMULATOR or claim.spec.simulator is None:
        return {}
    options: dict[str, Any] = claim.spec.simulator.options
    key = StudyKey(options["study"])
    if (earlier := options["asked"].get("emulator")) is None:
        return {RUNS_FILE: jobs.runs_with_curves(database, key.id)}
    return {
        RUNS_FILE: jobs.runs_with_curves(database, key.id, most=1),  # for the names and the times
        EARLIER_FILE: jobs.get_job_file(database, key, earlier, jobs.EMULATOR_FILE),
    }
