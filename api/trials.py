"""`/studies/{id}/ask` and `/studies/{id}/trials`"""

from functools import partial
from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from patency.api.context import MAX_NUMBER, RetryKey, TheContext, TheStudy, TrialNumber
from patency.api.errors import documented
from patency.api.guard import MAX_BODY_BYTES, guarded_router, takes_a_file
from patency.replies import Answer, Imported, TrialPage, TrialView
from patency.service import asking, importing, trials
from patency.service.asking import Ask
from patency.service.importing import Runs
from patency.service.trials import Heartbeat, Tell
from patency.trial import TrialState

router = guarded_router("/studies/{study_id}", "trials")
router.responses |= documented(404)


@router.post("/ask")
async def ask(
    context: TheContext,
    study: TheStudy,
    request: Ask | None = None,
    idempotency_key: RetryKey = None,
) -> Answer:
    """Get designs to run yourself. Asking again with the same `Idempotency-Key` gives the same
    trials, so a dropped reply costs no budget."""
    async with context.turn_to_ask(study):
        return await run_in_threadpool(
            asking.ask, context.database, study, request or Ask(), idempotency_key or None
        )


@router.post("/trials/{number}/tell", responses=documented(409))
async def tell(
    context: TheContext, study: TheStudy, number: TrialNumber, result: Tell
) -> TrialView:
    """Report a run's outputs, or that it failed. The same tell again succeeds.

    `NaN`, `Infinity` or `null` in an output that the study needs makes a failed trial.
    """
    # As a plain function this would visit a thread twice: FastAPI checks the reply in another.
    # The planner is not woken: an ask tends to follow at once, and makes the same refit.
    return await run_in_threadpool(trials.tell, context.database, study, number, result)


@router.post("/trials/{number}/heartbeat", responses=documented(409))
def heartbeat(
    context: TheContext, study: TheStudy, number: TrialNumber, beat: Heartbeat | None = None
) -> TrialView:
    """Renew the lease taken with an ask. A 409 means that the trial is no longer yours."""
    return trials.heartbeat(context.database, study, number, beat or Heartbeat())


@router.post("/trials/{number}/cancel", responses=documented(409))
def cancel_trial(context: TheContext, study: TheStudy, number: TrialNumber) -> TrialView:
    """Give up a queued or running trial. It returns to the budget, and nothing is learned."""
    trial = trials.cancel_trial(context.database, study, number)
    context.on_change()
    return trial


@router.post(
    "/trials",
    responses=documented(409, 413),
    openapi_extra=takes_a_file(MAX_BODY_BYTES, unless_json=True),
)
async def import_runs(
    context: TheContext,
    study: TheStudy,
    request: Request,
    runs: Runs | None = None,
    encoding: Annotated[str | None, Query(pattern=r"^[\w.:-]{1,40}$")] = None,
    column: Annotated[list[Annotated[str, Field(pattern="=")]] | None, Query()] = None,
) -> Imported:
    """Add finished runs from elsewhere: all of them or, if any is invalid, none.

    The body is JSON, or a CSV or xlsx file with a column for each parameter and needed output;
    each `column`, such as `height_mm=H`, names one that has another heading.
    The runs inform the model and cost no budget. Those that the study already has are skipped.
    """
    if runs is None:
        table, columns = await request.body(), dict(each.split("=", 1) for each in column or ())
        work = partial(importing.import_table, context.database, study, table, encoding, columns)
    else:
        work = partial(importing.import_runs, context.database, study, runs)
    imported = await run_in_threadpool(work)
    context.on_change()
    return imported


@router.get("/trials")
def list_trials(
    context: TheContext,
    study: TheStudy,
    after: Annotated[int | None, Query(ge=0, le=MAX_NUMBER)] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    state: TrialState | None = None,
) -> TrialPage:
    """The study's trials, in order of number."""
    return trials.list_trials(context.database, study, after, limit, state)


@router.get("/trials/{number}")
def get_trial(context: TheContext, study: TheStudy, number: TrialNumber) -> TrialView:
    """One trial."""
    return trials.get_trial(context.database, study, number)
