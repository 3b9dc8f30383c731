"""What a study's models know, for users who ask."""

from typing import Annotated

from pydantic import FailFast, Field

from patency import optimiser
from patency.findings import ModelChecks, Predictions, Sensitivity
from patency.parameters import Design
from patency.schema import AtMost, Schema
from patency.service.proposals import load_refitted
from patency.service.records import StudyKey
from patency.storage.database import Database
from patency.trial import Trial

MAX_DESIGNS = 10_000


class Designs(Schema):
    designs: Annotated[list[Design], Field(min_length=1), FailFast(), AtMost(MAX_DESIGNS)]
    """A fixed parameter may be left out."""


def insight(
    database: Database, key: StudyKey, history: list[Trial] | None = None
) -> "optimiser.insight.Insight":
    """`history`, if it has just been read, saves reading it again."""
    study, history = load_refitted(database, key, history)
    return optimiser.insight.Insight(
        study.spec, history, study.hyperparameters if study.spec.has_model else None
    )


def predict(database: Database, key: StudyKey, asked: Designs) -> Predictions:
    return Predictions(predictions=insight(database, key).predict(asked.designs))


def sensitivity(database: Database, key: StudyKey) -> Sensitivity:
    return Sensitivity(outputs=insight(database, key).sensitivity())


def diagnostics(database: Database, key: StudyKey) -> ModelChecks:
    return ModelChecks(outputs=insight(database, key).diagnostics())
