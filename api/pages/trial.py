"""What a trial's page shows."""

from typing import Any

from patency.figures.curves import curves
from patency.figures.plotting import Figure
from patency.replies import StudyView
from patency.service import evidence, studies, trials
from patency.service.records import StudyKey
from patency.storage.database import Database
from patency.wording import result_of


def trial_page(database: Database, key: StudyKey, number: int) -> dict[str, Any]:
    study, trial = studies.get_study(database, key), trials.get_trial(database, key, number)
    return {
        "study": study,
        "trial": trial,
        "result": result_of(study, trial),
        "curves": curves_of(database, key, study, number),
        "log": evidence.get_log(database, key, number, None),
        "artefacts": evidence.list_artefacts(database, key, number).artefacts,
        "attempts": evidence.list_attempts(database, key, number).attempts,
    }


def curves_of(database: Database, key: StudyKey, study: StudyView, number: int) -> list[Figure]:
    return curves(evidence.get_series(database, key, number), study.constraints)
