"""People who run the simulator themselves, against a live service."""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from sqlalchemy import update

from patency.service.reconciler import Reconciler
from patency.storage import tables
from tests.support.deployment import LEASE
from tests.support.http import Study, ok, wait_until


def test_eight_clients_asking_at_once_get_clearly_different_points(deployment):
    servers = [deployment.api, deployment.machine.serve()]
    study = Study.create(deployment.client, budget=30)
    study.run(12)
    with ThreadPoolExecutor(8) as pool:
        trials = list(pool.map(lambda n: Study(servers[n % 2].client, study.id).ask(), range(8)))
    points = [tuple(trial["parameters"].values()) for trial in trials]
    assert min(math.dist(*pair) for pair in itertools.combinations(points, 2)) > 0.01


def test_a_lease_frees_a_killed_clients_design_but_spares_the_living(deployment):
    study = Study.create(deployment.client)
    killed, beating = study.answer(count=2, lease_seconds=1)["trials"]
    unleased = study.ask()
    deadline = time.monotonic() + 1.5 * LEASE
    wait_until(
        lambda: (
            ok(study.post(beating, "heartbeat", attempt=1))
            and time.monotonic() > deadline
            and study.trial(0)["state"] != "running"
        )
    )
    ok(study.tell(beating))
    assert study.trial(2) == unleased

    again = study.ask()
    assert (again["number"], again["parameters"], again["attempt"]) == (0, killed["parameters"], 2)
    assert study.post(killed, "heartbeat", attempt=1).status_code == 409
    assert study.tell(killed, failed="killed", attempt=1).status_code == 409
    assert (study.get()["counts"]["failed"], study.get()["spent"]) == (0, 3)


def test_a_run_given_up_as_lost_may_still_report(deployment):
    study = Study.create(deployment.client, budget=1)
    for _ in range(3):
        trial = study.ask(lease_seconds=0.1)
        wait_until(lambda: study.trial(0)["state"] != "running")
    assert (study.trial(0)["state"], study.get()["state"]) == ("lost", "finished")
    assert study.tell(trial, failed="too late").status_code == 409

    kept = ok(study.tell(trial, outputs={"f": 1, "c": 1}))
    assert (kept["state"], kept["failure"]) == ("complete", None)
    assert study.get()["best"] == kept
    wait_until(lambda: study.get()["model"]["trials"] == 1)


def test_a_seeded_study_restarted_after_five_trials_repeats_none(deployment):
    unbroken = Study.create(deployment.client, initial=8).run(8)
    study = Study.create(deployment.client, initial=8)
    before = study.run(5)
    deployment.api.kill()
    after = Study(deployment.machine.serve().client, study.id).run(7)
    designs = [trial["parameters"] for trial in before + after]
    assert designs[:8] == [trial["parameters"] for trial in unbroken]
    assert len({tuple(design.values()) for design in designs}) == 12


def test_a_long_lease_stands_still_while_the_service_is_down(client, database, tmp_path):
    first = Reconciler(database, "first", 60, tmp_path)
    first.tick()
    study = Study.create(client)
    study.ask(lease_seconds=3600)
    first.resign()
    with database.write() as connection:  # as it would be a day later
        for table, name in ((tables.roles, "expires_at"), (tables.trials, "lease_expires_at")):
            connection.execute(update(table).values({name: table.c[name] - 86_400}))
    Reconciler(database, "second", 60, tmp_path).tick()
    expiry = datetime.fromisoformat(study.trial(0)["lease_expires_at"])
    assert expiry.timestamp() - time.time() == pytest.approx(3600, abs=60)


def test_a_sleep_that_begins_in_the_middle_of_a_tick_expires_nothing(client, database, tmp_path):
    class Dozing(Reconciler):
        def _expire(self, as_of, watched):
            time.sleep(2.1)
            super()._expire(as_of, watched=3600)

    study = Study.create(client)
    study.ask(lease_seconds=2)
    Dozing(database, "node", 60, tmp_path).tick()
    assert study.trial(0)["state"] == "running"
