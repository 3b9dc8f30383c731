"""`/studies/{id}/predict`, `/sensitivity` and `/diagnostics`: what the models know."""

from patency.api.context import TheContext, TheStudy
from patency.api.errors import documented
from patency.api.guard import guarded_router
from patency.findings import ModelChecks, Predictions, Sensitivity
from patency.service import knowledge
from patency.service.knowledge import Designs

router = guarded_router("/studies/{study_id}", "models")
router.responses |= documented(404, 409)


@router.post("/predict")
def predict(context: TheContext, study: TheStudy, asked: Designs) -> Predictions:
    """Each design's outputs, with their uncertainty, and its chances of success and feasibility."""
    return knowledge.predict(context.database, study, asked)


@router.get("/sensitivity")
def sensitivity(context: TheContext, study: TheStudy) -> Sensitivity:
    """Sobol indices: how much of each output's variation over the box each parameter explains."""
    return knowledge.sensitivity(context.database, study)


@router.get("/diagnostics")
def diagnostics(context: TheContext, study: TheStudy) -> ModelChecks:
    """How well each trial is predicted from the others."""
    return knowledge.diagnostics(context.database, study)
