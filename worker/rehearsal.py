"""One run of a study file's simulator, as a worker would make it, with nothing stored."""

import math
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from patency.errors import SimulationError
from patency.parameters import Design
from patency.service.claims import Claim, Finished
from patency.solver.result import Result
from patency.trial import judge
from patency.worker.log import Log
from patency.worker.process import child_environment
from patency.worker.results import OUTPUT_FILE, collect_artefacts
from patency.worker.runner import usable_cores
from patency.worker.simulation import Job, Simulations
from patency.worker.simulators import StudyFile


def rehearse(file: StudyFile, design: Design, show_log: Callable[[str], object]) -> Result:
    """Raises `SimulationError` if a trial would have failed."""
    claim = Claim("rehearsal", 0, 1, file.simulator, file.spec, design)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Simulations(child_environment(usable_cores()))) as simulations,
    ):
        job = Job(claim, file.offer, Path(folder, "work"), Log(), should_stop=lambda: False)
        outcome = simulations.run(job)
        show_log(job.log.text())
        if not isinstance(outcome, Finished):
            raise SimulationError(getattr(outcome, "reason", "it was stopped"))
        if (verdict := judge(file.spec, outcome.report)).failure:
            raise SimulationError(verdict.failure)
        (job.work / OUTPUT_FILE).unlink()
        return Result(
            {name: math.nan if v is None else v for name, v in (verdict.outputs or {}).items()},
            {name: np.array(values, float) for name, values in outcome.series.items()},
            collect_artefacts(job.work, ["*"])[0],
        )
