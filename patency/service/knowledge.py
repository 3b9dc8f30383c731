"""What a study's models know, for users who ask."""

from pydantic import Field

from patency.optimiser.insight import Diagnostics, Insight, Prediction, SobolIndex
from patency.schema import Schema
from patency.service.proposals import load_refitted
from patency.service.records import StudyKey
from patency.service.views import View
from patency.spec import Design
from patency.storage.database import Database

MAX_DESIGNS = 10_000


class Designs(Schema):
    designs: list[Design] = Field(min_length=1, max_length=MAX_DESIGNS)
    """A fixed parameter may be left out."""


class Predictions(View):
    predictions: list[Prediction]


class Sensitivity(View):
    outputs: dict[str, dict[str, SobolIndex]]
    """By output, then by parameter."""


class ModelChecks(View):
    outputs: dict[str, Diagnostics]


def _insight(database: Database, key: StudyKey) -> Insight:
    study, history = load_refitted(database, key)
    return Insight(study.spec, history, study.hyperparameters if study.spec.has_model else None)


def predict(database: Database, key: StudyKey, asked: Designs) -> Predictions:
    return Predictions(predictions=_insight(database, key).predict(asked.designs))


def sensitivity(database: Database, key: StudyKey) -> Sensitivity:
    return Sensitivity(outputs=_insight(database, key).sensitivity())


def diagnostics(database: Database, key: StudyKey) -> ModelChecks:
    return ModelChecks(outputs=_insight(database, key).diagnostics())
