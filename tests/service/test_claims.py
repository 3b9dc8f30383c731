"""Any order of claims, reports, tells and cancels keeps the promise, on either database."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from patency import ConflictError
from patency.service import changes, claims, evidence, lifecycle, studies, trials
from patency.service.planner import Planner
from patency.service.projects import lock_project
from patency.service.records import StudyKey, load_study, load_trial
from patency.settings import Settings
from patency.spec import StudySpec
from patency.storage.migrate import open_database
from patency.trial import Report
from tests.support.studies import study
from tests.support.workers import enlist


def create(database, simulator="mine", **terms):
    with database.write() as connection:
        project = lock_project(connection, "default")
    spec = StudySpec.parse(study(method="sobol", simulator={"name": simulator}, **terms))
    return StudyKey(studies.create_study(database, project, spec).id)


def test_rivals_never_claim_one_trial_twice(database):
    create(database, budget=120)
    worker = enlist(database, slots=120)

    def claim_all(_):
        return list(iter(lambda: claims.claim(database, worker, 60), None))

    with ThreadPoolExecutor(6) as pool:
        claimed = [claim for some in pool.map(claim_all, range(6)) for claim in some]
    assert sorted((claim.number, claim.attempt) for claim in claimed) == [
        (n, 1) for n in range(120)
    ]


def test_studies_share_slots_evenly_and_within_their_parallel(database):
    keys = [create(database), create(database), create(database, parallel=1)]
    worker = enlist(database, slots=7)
    claimed = [claims.claim(database, worker, 60).study_id for _ in range(7)]
    assert [claimed.count(key.id) for key in keys] == [3, 3, 1]


def test_a_study_waits_with_a_reason_for_a_worker_that_can_run_it(database):
    key = create(database, "comsol")
    other = enlist(database, 1, "abaqus")
    assert "no worker can run the simulator 'comsol'" in studies.get_study(database, key).reason
    able = enlist(database, 1, "comsol")
    assert studies.get_study(database, key).reason is None
    assert claims.claim(database, other, 60) is None
    assert claims.claim(database, able, 60).study_id == key.id


def test_a_misspelt_simulator_waits_with_the_name_that_was_meant(database):
    assert "did you mean 'stent'?" in studies.get_study(database, create(database, "stnet")).reason


def test_a_study_pauses_only_when_no_worker_is_left_that_can_start_it(database):
    key = create(database)
    one, other = (enlist(database, 1, host=host) for host in ("one", "other"))

    def fail_to_start(worker):
        claims.report(database, claims.claim(database, worker, 60), claims.NotStarted("typo"), "")
        return studies.get_study(database, key)

    view = fail_to_start(one)
    assert (view.state, view.reason) == ("running", "the simulator cannot start on one: typo")
    assert claims.claim(database, one, 60) is None
    view = fail_to_start(other)
    assert (view.state, view.spent, view.counts["queued"]) == ("paused", 0, 2)

    view = changes.change_study(database, key, changes.StudyChange(state="running", budget=1))
    assert (view.reason, view.counts["queued"]) == (None, 1)
    assert claims.claim(database, one, 60).number == 0


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_no_refusals_words_can_stop_the_other_workers(postgres, tmp_path, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with closing(open_database(Settings(home=tmp_path, database_url=url))) as database:
        create(database)
        one, other = (enlist(database, 1, host=host) for host in ("one", "other"))
        claims.report(database, claims.claim(database, one, 60), claims.NotStarted("‘a’\0"), "")
        assert claims.claim(database, other, 60)


def test_a_large_result_may_take_its_time_to_arrive(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr("patency.storage.database.FROZEN_SECONDS", 1)
    url = postgres.new_database()
    with closing(open_database(Settings(home=tmp_path, database_url=url))) as database:
        key = create(database)
        claim = claims.claim(database, enlist(database, 1), 60)

        @event.listens_for(database.writer, "before_cursor_execute")
        def dawdle(connection, cursor, statement, *_):
            time.sleep(1.5 * statement.startswith("INSERT INTO artefacts"))

        result = claims.Finished(Report(outputs={"f": 1, "c": 1}), {}, {"field": bytes(10**6)})
        claims.report(database, claim, result, "")
        assert len(evidence.get_artefact(database, key, 0, "field")) == 10**6


ACTIONS = ["claim", "claim", "expire", "finish", "fail", "kill", "stop", "tell", "cancel"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 5)), min_size=8))
def test_any_order_of_events_keeps_the_promise(database, steps):
    key = create(database, budget=2)
    worker = enlist(database, slots=2)
    made, endings = [], {}

    for value, (action, pick) in enumerate([("claim", 0), *steps]):
        outputs = {"f": value, "c": 1}
        outcomes = {
            "finish": claims.Finished(Report(outputs=outputs), {"curve": [value]}),
            "fail": claims.Finished(Report(failed="crashed")),
            "kill": claims.Killed("killed"),
            "stop": claims.Stopped(),
        }
        if action == "claim":
            Planner(database, "planner").plan_all()
            made += filter(None, [claims.claim(database, worker, 60)])
        claim = made[-1 - pick % len(made)]
        before = trials.get_trial(database, key, claim.number)
        current = (before.state, before.attempt) == ("running", claim.attempt)
        assert claims.renew(database, claim, None) == current
        with suppress(ConflictError):
            if action in outcomes:
                claims.report(database, claim, outcomes[action], "")
            elif action == "tell":
                trials.tell(database, key, claim.number, trials.Tell(outputs=outputs))
            elif action == "cancel":
                trials.cancel_trial(database, key, claim.number)
            elif action == "expire" and current:
                with database.write() as connection:
                    locked = load_study(connection, key, lock=True)
                    row = load_trial(connection, key.id, claim.number)
                    lifecycle.take_back(connection, locked, row, lost_because="a test")

        after = trials.get_trial(database, key, claim.number)
        if after.state in ("complete", "failed", "cancelled"):
            assert endings.setdefault(after.number, after) == after
        if action in ("finish", "tell") and before.state in ("queued", "running", "lost"):
            assert after.outputs == outputs
        if action in ("fail", "kill", "stop") and not current:
            assert after == before
        attempts = evidence.list_attempts(database, key, claim.number).attempts
        assert [each.ending for each in attempts].count(None) == (after.state == "running")
        view = studies.get_study(database, key)
        made_so_far = sum(view.counts.values()) - view.counts["cancelled"]
        assert view.spent + view.counts["queued"] == made_so_far <= 2
        pending = view.counts["queued"] + view.counts["running"]
        assert (view.state == "finished") == (view.spent == 2 and not pending)
    studies.delete_study(database, key)
