"""The parts of a study's pages. The report is all of them in one file."""

from dataclasses import dataclass
from typing import Any, Self

from patency.api.pages.rendering import render
from patency.api.pages.trial import curves_of
from patency.errors import ConflictError
from patency.figures import calibration, progress
from patency.parameters import Choice, Fixed, Value
from patency.replies import StudyView
from patency.service.confirming import list_confirmations
from patency.service.jobs import get_job, list_jobs
from patency.service.knowledge import insight
from patency.service.overview import get_overview, latest_spans
from patency.service.records import StudyKey
from patency.storage.database import Database
from patency.trial import Trial, TrialState
from patency.wording import result_of

ROWS = 100
REPORT_ROWS = 500
SPANS = 300


@dataclass(frozen=True)
class StudyPage:
    database: Database
    key: StudyKey
    study: StudyView
    history: list[Trial]

    @classmethod
    def load(cls, database: Database, key: StudyKey) -> Self:
        overview = get_overview(database, key)
        return cls(database, key, overview.study, overview.trials)

    def overview(self) -> dict[str, Any]:
        return {
            "progress": progress.best_so_far(self.study, self.history),
            "fronts": progress.pareto_fronts(self.study, self.history),
            "confirmations": list_confirmations(self.database, self.key).confirmations,
        }

    def model(
        self, x: str | None = None, y: str | None = None, output: str | None = None
    ) -> dict[str, Any]:
        """By default over the two parameters that matter most to the first objective."""
        from patency.figures import models  # which loads SciPy

        study = self.study
        try:
            known = insight(self.database, self.key, self.history)
        except ConflictError as error:
            return {"no_model": str(error)}
        output = output if output in study.needed_outputs else study.needed_outputs[0]
        indices, checks = known.sensitivity()[output], known.diagnostics()[output]
        varying = [name for name, kind in study.parameters.items() if not isinstance(kind, Fixed)]
        ranked = sorted(indices, key=lambda name: -indices[name].total)
        numbers_first = sorted(ranked, key=lambda name: isinstance(study.parameters[name], Choice))
        plane = list(dict.fromkeys(n for n in (x, y, *numbers_first) if n in varying))[:2]
        centre = study.foremost
        through = models.Through.of(study, known, centre.parameters if centre else None)
        return {
            "no_model": None,
            "output": output,
            "varying": varying,
            "plane": plane,
            "centre": centre,
            "surfaces": models.surfaces(through, output, plane, self.history),
            "slices": [
                models.slice_along(through, output, name) for name in ranked[: models.MAX_SLICES]
            ],
            "sensitivity": models.sensitivity(indices),
            "checks": checks,
            "predicted": models.predicted_against_observed(output, checks),
        }

    def trials(
        self, sort: int = 0, descending: bool = True, start: int = 0, rows: int = ROWS
    ) -> dict[str, Any]:
        """`sort` counts columns: the number, the result, the outputs, then the parameters."""
        study = self.study
        columns = ["trial", "result", *study.needed_outputs, *study.parameters]
        sort = min(sort, len(columns) - 1)

        def cells(trial: Trial) -> list[Value | None]:
            outputs = map((trial.outputs or {}).get, study.needed_outputs)
            design = map(trial.parameters.get, study.parameters)
            return [trial.number, result_of(study, trial), *outputs, *design]

        table = [cells(trial) for trial in self.history]
        known = [row for row in table if row[sort] is not None]
        known.sort(key=lambda row: (isinstance(row[sort], str), row[sort]), reverse=descending)
        table = known + [row for row in table if row[sort] is None]
        return {
            "columns": columns,
            "rows": table[start : start + rows],
            "paging": {
                "sort": sort,
                "descending": descending,
                "start": start,
                "size": rows,
                "total": len(table),
            },
            "parallel": progress.parallel_coordinates(study, self.history),
            "timeline": progress.timeline(latest_spans(self.database, self.key, SPANS)),
        }

    def curves(self, job_id: str | None = None) -> dict[str, Any]:
        """By default, of the latest job that is complete."""
        jobs = list_jobs(self.database, self.key).jobs
        done = (each.id for each in reversed(jobs) if each.state is TrialState.COMPLETE)
        job_id = job_id or next(done, None)
        job = get_job(self.database, self.key, job_id) if job_id else None
        result = job.result if job else None
        return {
            "jobs": jobs,
            "job": job,
            "validation": result and calibration.validation(result),
            "fits": result and calibration.fits(result),
            "corner": result and result.subject and calibration.corner(result.subject.parameters),
        }


def report(database: Database, key: StudyKey) -> str:
    """One file that needs no network."""
    parts = StudyPage.load(database, key)
    best = parts.study.best
    return render(
        "report.html",
        standalone=True,
        study=parts.study,
        curves=curves_of(database, key, parts.study, best.number) if best else [],
        **parts.curves(),
        **parts.overview(),
        **parts.model(),
        **parts.trials(descending=False, rows=REPORT_ROWS),
    )
