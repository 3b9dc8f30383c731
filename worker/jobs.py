"""How a worker takes part in a job: it offers to run them, and fetches what each needs."""

import json
from typing import Any

from patency.service import jobs
from patency.service.claims import Claim
from patency.service.records import JOB_SIMULATOR, StudyKey
from patency.storage.database import Database
from patency.worker.simulators import Definition, Offer

RUNS_FILE, EARLIER_FILE = "runs.json", "earlier.npz"

_KEPT = (jobs.RESULT_FILE, jobs.EMULATOR_FILE, jobs.SAMPLES_FILE)
JOB_OFFERS = {
    JOB_SIMULATOR: Offer("", Definition(function="patency.worker.curves:run_job", artefacts=_KEPT))
}


def files_for(database: Database, claim: Claim) -> dict[str, bytes]:
    """For the work folder: a child process has no way into the database."""
    if claim.simulator != JOB_SIMULATOR or claim.spec.simulator is None:
        return {}
    options: dict[str, Any] = claim.spec.simulator.options
    spec, runs = jobs.runs_with_curves(database, options["study"])
    files = {RUNS_FILE: json.dumps({"study": spec.model_dump(mode="json"), "runs": runs}).encode()}
    if earlier := options["asked"].get("emulator"):
        key = StudyKey(options["study"])
        files[EARLIER_FILE] = jobs.get_job_file(database, key, earlier, jobs.EMULATOR_FILE)
    return files
