"""The schema. Its constraints hold the invariants, so no fault in the code can break them.

To avoid deadlock, a transaction locks a study before its trials, and a trial before its attempts.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# Not JSONB, which would reorder a study's parameters.
Json = JSON(none_as_null=True)

projects = Table(
    "projects",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("label", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

# A browser's sign-in, or a link that can be exchanged for one. It ends with its token.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("token_id", ForeignKey("tokens.id", ondelete="CASCADE")),
    Column("is_link", Boolean, nullable=False),
    Column("expires_at", Double, nullable=False),
)

studies = Table(
    "studies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("spec", Json, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("created_at", Double, nullable=False),
    # What a worker must offer in order to claim this study's trials.
    Column("simulator", Text),
    # By worker id, why a worker could not start the simulator. It is given no more trials.
    Column("refusals", Json, nullable=False, default={}),
    # Identifies the study file and name, so that `patency run` resumes; or the request that made
    # it, so that a retry makes no second one.
    Column("origin", Text),
    # The study whose best designs this one runs again, or for which it stands for a job.
    Column("parent", Text),
    Column("budget", Integer, nullable=False),
    # Includes queued trials, for which budget is set aside.
    Column("spent", Integer, nullable=False, default=0),
    Column("next_number", Integer, nullable=False, default=0),
    # Whether the optimiser has no more to give: its space is used up, or a stopping rule held.
    Column("exhausted", Boolean, nullable=False, default=False),
    # Counts the changes that the model must learn of; `model_revision` is the last that it has.
    Column("revision", Integer, nullable=False, default=0),
    Column("model_revision", Integer, nullable=False, default=0),
    Column("model_trials", Integer, nullable=False, default=0),
    Column("hyperparameters", Json),
    Column("fitted_at", Double),
    Column("planner", Text),
    Column("planner_expires_at", Double),
    UniqueConstraint("origin"),
    CheckConstraint("state IN ('running', 'paused', 'finished', 'cancelled')", name="state"),
    CheckConstraint("spent BETWEEN 0 AND budget", name="within_budget"),
    Index(None, "project_id", "created_at"),
)

trials = Table(
    "trials",
    metadata,
    Column("study_id", ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("state", Text, nullable=False),
    Column("parameters", Json, nullable=False),
    Column("outputs", Json),
    Column("feasible", Boolean),
    Column("failure", Text),
    Column("imported", Boolean, nullable=False, default=False),
    # The signed first objective of a feasible trial within the bounds; null for any other.
    Column("score", Double),
    Column("attempt", Integer, nullable=False, default=0),
    Column("lost_attempts", Integer, nullable=False, default=0),
    # Who runs the current attempt; null for an outside client.
    Column("worker_id", Text),
    Column("lease_seconds", Double),
    Column("lease_expires_at", Double),
    Column("ask_key", Text),
    Column("progress", Double),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    CheckConstraint(
        "state IN ('queued', 'running', 'complete', 'failed', 'lost', 'cancelled')", name="state"
    ),
    CheckConstraint("state <> 'complete' OR outputs IS NOT NULL", name="complete_has_outputs"),
    CheckConstraint("state = 'running' OR lease_expires_at IS NULL", name="only_running_leased"),
    Index(None, "state", "study_id"),
)


def _index_where(condition: ColumnElement[bool], name: str, *columns: Any, **more: Any) -> None:
    Index(name, *columns, sqlite_where=condition, postgresql_where=condition, **more)


# Partial, or Postgres may prefer one to the primary key, and go through a whole study for a trial.
_trial = trials.c
_index_where(_trial.score.is_not(None), "by_score", _trial.study_id, _trial.score, _trial.number)
_index_where(_trial.ask_key.is_not(None), "by_ask_key", _trial.study_id, _trial.ask_key)


def _table_of_a_trial(name: str, *columns: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("study_id", Text, primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        *columns,
        ForeignKeyConstraint(
            ["study_id", "number"], ["trials.study_id", "trials.number"], ondelete="CASCADE"
        ),
    )


attempts = _table_of_a_trial(
    "attempts",
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("worker", Text, nullable=False),
    Column("ending", Text),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("log", Text, nullable=False, default=""),
)
_index_where(
    attempts.c.ending.in_(["complete", "failed"]),
    "one_accepted_attempt",
    attempts.c.study_id,
    attempts.c.number,
    unique=True,
)

series = _table_of_a_trial("series", Column("curves", Json, nullable=False))

artefacts = _table_of_a_trial(
    "artefacts",
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("slots", Integer, nullable=False),
    Column("simulators", Json, nullable=False),
    # Set for `patency run`, which works on its own study alone.
    Column("study_id", Text),
    Column("draining", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

roles = Table(
    "roles",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)
