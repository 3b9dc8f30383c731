"""Refit a study's model and propose designs: slow work, done outside any transaction.

The study may move on meanwhile, so a proposal is rechecked under the study's lock before use.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import Connection, update

from patency import optimiser
from patency.errors import NothingToAskError
from patency.parameters import Design
from patency.service.records import Study, StudyKey, load_history, load_study
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import studies, trials
from patency.trial import LEARNED_FROM, Trial


@dataclass(frozen=True, slots=True)
class Proposal:
    basis: Study
    """The study as the optimiser saw it."""
    designs: list[Design]
    refusal: NothingToAskError | None = None
    """Why there are fewer designs than were wanted."""

    def recheck(self, connection: Connection, study: Study) -> "Proposal":
        """What still holds of it, now that the study is locked."""
        if study.spec != self.basis.spec:
            return Proposal(study, [])
        if study.next_number == self.basis.next_number:
            return self
        newcomers = load_history(connection, study.id, trials.c.number >= self.basis.next_number)
        taken = [trial.parameters for trial in newcomers]
        designs = [
            d for d in self.designs if optimiser.planning.clearly_different(study.spec, d, taken)
        ]
        return Proposal(study, designs)


def load_refitted(
    database: Database, key: StudyKey, known: list[Trial] | None = None
) -> tuple[Study, list[Trial]]:
    """A study and its trials, with the model refitted to them if it was out of date."""
    with database.read() as connection:
        study = load_study(connection, key)
        # A refit is stored as current, so it must see every result up to the study's revision.
        history = (
            known if known and not study.model_is_stale else load_history(connection, study.id)
        )
    study = replace(study, next_number=len(history))
    return _refit(database, study, history) if study.model_is_stale else study, history


class Proposer:
    """Proposes from the study as it is now."""

    def __init__(self, database: Database, key: StudyKey) -> None:
        study, history = load_refitted(database, key)
        self._study = study
        self._designs = optimiser.planning.propose(study.spec, history, study.hyperparameters)

    def take(self, count: int) -> Proposal:
        """The next designs, on the understanding that those before them became trials."""
        proposal = _take(self._study, self._designs, count)
        made = self._study.next_number + len(proposal.designs)
        self._study = replace(self._study, next_number=made)
        return proposal


def sweep(study: Study, count: int) -> Proposal | None:
    """Designs that need no history, and so are quick enough to make under the lock."""
    designs = optimiser.planning.sweep(study.spec, study.next_number)
    return None if designs is None else _take(study, designs, count)


def _take(study: Study, source: Iterator[Design], count: int) -> Proposal:
    designs: list[Design] = []
    try:
        optimiser.stopping.check_time(study.spec.stop, study.age_seconds)
        designs.extend(islice(source, count))
    except NothingToAskError as refusal:
        return Proposal(study, designs, refusal)
    return Proposal(study, designs)


def _refit(database: Database, study: Study, history: list[Trial]) -> Study:
    hyperparameters = optimiser.planning.refit(study.spec, history, study.hyperparameters)
    with database.write() as connection:
        connection.execute(
            update(studies)
            # A slower refit must not put back a model of older data.
            .where(studies.c.id == study.id, studies.c.model_revision < study.revision)
            .values(hyperparameters=hyperparameters, model_revision=study.revision, fitted_at=NOW)
            .values(model_trials=sum(trial.state in LEARNED_FROM for trial in history))
        )
    return replace(study, hyperparameters=hyperparameters)
