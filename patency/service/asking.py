"""Hand designs to an outside client, which runs them itself."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection, bindparam, select

from patency.replies import Answer, StudyState, TrialView
from patency.schema import Schema, Whole
from patency.service import lifecycle
from patency.service.proposals import Proposal, Proposer, sweep
from patency.service.records import AnyRow, Study, StudyKey, load_study
from patency.spec import Seconds
from patency.storage.database import Database
from patency.storage.tables import trials
from patency.trial import TrialState

MAX_BATCH = 1_000
RETRY_SECONDS = 5

_OF_STUDY = trials.c.study_id == bindparam("study")
_ALREADY_GIVEN = (
    select(trials).where(_OF_STUDY, trials.c.ask_key == bindparam("key")).order_by(trials.c.number)
)
_QUEUED = (
    select(trials.c.number)
    .where(_OF_STUDY, trials.c.state == TrialState.QUEUED)
    .with_for_update(skip_locked=True, key_share=True)
)


class Ask(Schema):
    count: Annotated[Whole, Field(ge=1, le=MAX_BATCH)] = 1
    lease_seconds: Seconds | None = None
    """If the client goes this long without a heartbeat or a tell, the design is handed out
    again. Without a lease, a trial may take as long as it likes."""


def ask(database: Database, key: StudyKey, request: Ask, ask_key: str | None = None) -> Answer:
    """Asking again with the same `ask_key` gives the same trials."""
    proposal = None
    spare = 0
    while True:
        with database.write() as connection:
            study = load_study(connection, key, lock=True)
            answer = _answer(connection, study, request, ask_key, proposal)
        if answer is not None:
            return answer
        # A rival process tends to propose the very same designs, so each retry brings spares.
        proposal = Proposer(database, key).take(min(request.count, study.remaining) + spare)
        spare = 2 * spare + 1


def _answer(
    connection: Connection,
    study: Study,
    request: Ask,
    ask_key: str | None,
    proposal: Proposal | None,
) -> Answer | None:
    """The answer, or None if it takes more designs than `proposal` holds."""
    if ask_key is not None:
        given = connection.execute(_ALREADY_GIVEN, {"study": study.id, "key": ask_key}).all()
        if given:
            reason = (
                f"this Idempotency-Key was answered with {len(given)}; for others, use a new key"
            )
            return _with(given, None if len(given) == request.count else reason)
    if study.state is not StudyState.RUNNING:
        reason = f"the study is {study.state}: {study.reason}"
        return _with([], reason, wait=study.state is StudyState.PAUSED)

    queued = sorted(connection.scalars(_QUEUED, {"study": study.id}))[: request.count]
    wanted = min(request.count - len(queued), study.remaining)
    proposal = proposal.recheck(connection, study) if proposal else sweep(study, wanted)
    proposal = proposal or Proposal(study, [])
    designs = proposal.designs[:wanted]
    refusal = proposal.refusal if len(designs) < wanted else None
    if len(designs) < wanted and refusal is None:
        return None

    rows: list[AnyRow] = []
    if queued:
        restart = lifecycle.starting(request.lease_seconds).values(ask_key=ask_key)
        rows += connection.execute(
            restart.where(trials.c.study_id == study.id, trials.c.number.in_(queued))
        )
    if designs:
        rows += lifecycle.hand_out(connection, study, designs, ask_key, request.lease_seconds)
    if len(rows) == request.count:
        return _with(rows)
    if refusal is not None and not refusal.temporary:
        lifecycle.exhaust(connection, study, str(refusal))
    reason = str(refusal) if refusal else lifecycle.why_no_more(study)
    temporary = refusal is not None and refusal.temporary
    return _with(rows, reason, wait=temporary or _any_leased(connection, study))


def _any_leased(connection: Connection, study: Study) -> bool:
    """Whether a running trial may yet come back to be handed out again."""
    leased = select(trials.c.number).where(
        trials.c.study_id == study.id,
        trials.c.state == TrialState.RUNNING,
        trials.c.lease_expires_at.is_not(None),
    )
    return bool(connection.scalar(select(leased.exists())))


def _with(rows: Sequence[AnyRow], reason: str | None = None, *, wait: bool = False) -> Answer:
    return Answer(
        trials=[TrialView.of(row) for row in rows],
        reason=reason,
        retry_after=RETRY_SECONDS if wait else None,
    )
