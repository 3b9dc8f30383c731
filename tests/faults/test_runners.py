"""Runners die, freeze, dawdle and are asked to leave."""

import signal
import time

import psutil

from patency.settings import Settings
from patency.worker.broker import WAKE_UP, make_celery, queue_of
from tests.support.deployment import LEASE, Deployment
from tests.support.http import Study, ok, wait_until
from tests.support.servers import frozen


def test_a_killed_runner_takes_its_children_along_and_another_retries(deployment):
    first = deployment.start_runner()
    study = deployment.study(gated=True, fault="stubborn grandchild")
    (lost,) = deployment.wait_for_runs(1)
    first.kill()
    wait_until(lambda: not deployment.simulations())

    deployment.let_finish()
    deployment.start_runner()
    (trial,) = deployment.check_the_promise(study)
    assert (trial["state"], trial["attempt"]) == ("complete", 2)
    assert trial["parameters"].items() <= lost.items()
    assert deployment.endings(study) == ["lost", "complete"]
    wait_until(lambda: not any((deployment.machine.home / "work").iterdir()))


def test_with_every_process_killed_a_restart_carries_on(deployment):
    runner = deployment.start_runner(slots=2)
    study = deployment.study(budget=8, method="auto", gated=True)
    deployment.let_finish(deployment.wait_for_runs(2)[0])
    deployment.wait_for_runs(3)
    (kept,) = [trial for trial in study.trials() if trial["state"] == "complete"]
    runner.kill()
    deployment.api.kill()
    wait_until(lambda: not deployment.machine.processes())

    deployment.let_finish()
    study = Study(deployment.machine.serve().client, study.id)
    deployment.start_runner(slots=2)
    trials = deployment.check_the_promise(study)
    assert kept in trials
    assert [trial["state"] for trial in trials] == ["complete"] * 8
    assert len(deployment.runs()) == 8 + 2


def test_a_runner_that_thaws_after_the_retry_finished_changes_nothing(deployment):
    sleeper = deployment.start_runner()
    study = deployment.study(gated=True)
    (stale,) = deployment.wait_for_runs(1)
    with deployment.frozen(sleeper):
        deployment.start_runner()
        _, retry = deployment.wait_for_runs(2)
        deployment.let_finish()
        study.wait_for("finished")
        accepted = study.trial(0)
    wait_until(lambda: "attempt ended" in sleeper.logged())
    assert deployment.check_the_promise(study) == [accepted]
    assert accepted["outputs"]["pid"] == retry["pid"] != stale["pid"]
    assert deployment.endings(study) == ["lost", "complete"]


def test_a_runner_that_thaws_first_with_a_result_wins_and_the_retry_stops(deployment):
    sleeper = deployment.start_runner()
    study = deployment.study(gated=True)
    (stale,) = deployment.wait_for_runs(1)
    with deployment.frozen(sleeper):
        simulation = psutil.Process(stale["pid"])
        simulation.resume()
        deployment.let_finish(stale)
        wait_until(lambda: simulation.status() == psutil.STATUS_ZOMBIE)
        deployment.start_runner()
        deployment.wait_for_runs(2)
    (trial,) = deployment.check_the_promise(study)
    assert trial["outputs"]["pid"] == stale["pid"]
    assert deployment.endings(study) == ["complete", "discarded"]


def test_a_trial_that_outlasts_ten_leases_runs_once_despite_surplus_messages(deployment):
    deployment.start_runner(slots=2)
    study = deployment.study(seconds=10.5 * LEASE)
    deployment.wait_for_runs(1)
    if deployment.redis:
        app = make_celery(Settings(**deployment.machine.settings))
        for _ in range(50):
            app.send_task(WAKE_UP, queue=queue_of("test"))
        wait_until(lambda: deployment.redis.client().llen(queue_of("test")) == 0)
    (trial,) = deployment.check_the_promise(study)
    assert (trial["state"], trial["attempt"], len(deployment.runs())) == ("complete", 1, 1)


def test_a_sleeping_laptop_loses_no_attempt(deployment):
    runner = deployment.start_runner(slots=2)
    study = deployment.study(budget=2, gated=True)
    deployment.wait_for_runs(2)
    servers = [deployment.redis.process, deployment.postgres.process] if deployment.redis else []
    # The reconciler wakes first, and finds every lease long expired.
    with deployment.frozen(runner):
        with frozen(deployment.api, *servers):
            time.sleep(2 * LEASE)
        time.sleep(LEASE / 4)
    time.sleep(1.5 * LEASE)
    deployment.let_finish()
    trials = deployment.check_the_promise(study)
    assert [(trial["state"], trial["attempt"]) for trial in trials] == [("complete", 1)] * 2


def test_a_frozen_machine_does_not_run_down_the_wall_limit(machine):
    deployment = Deployment(machine)
    runner = deployment.start_runner()
    study = deployment.study(gated=True, wall_limit_s=5)
    deployment.wait_for_runs(1)
    with deployment.frozen(deployment.api, runner):
        time.sleep(5.5)
    time.sleep(0.3)
    deployment.let_finish()
    assert [trial["state"] for trial in deployment.check_the_promise(study)] == ["complete"]


def test_a_trial_whose_runners_keep_dying_ends_as_lost_and_teaches_nothing(deployment):
    study = deployment.study(method="auto", gated=True)
    for attempt in (1, 2, 3):
        runner = deployment.start_runner()
        deployment.wait_for_runs(attempt)
        runner.kill()
    (trial,) = deployment.check_the_promise(study)
    assert trial["state"] == "lost"
    assert "3 attempts were lost" in trial["failure"]
    assert study.get()["model"]["trials"] == 0


def test_sigterm_drains_a_worker(distributed):
    worker = distributed.start_runner(slots=2)
    study = distributed.study(budget=5, gated=True)
    distributed.wait_for_runs(2)
    worker.send_signal(signal.SIGTERM)
    wait_until(lambda: ok(distributed.client.get("/workers"))["workers"][0]["draining"])
    time.sleep(1.5 * LEASE)  # its leases must go on being renewed
    distributed.let_finish()
    assert worker.wait(30) == 0
    assert [(t["state"], t["attempt"]) for t in study.trials()] == [("complete", 1)] * 2
    assert ok(distributed.client.get("/workers"))["workers"] == []


def test_a_second_signal_hands_the_trials_back(distributed):
    worker = distributed.start_runner()
    study = distributed.study(gated=True)
    distributed.wait_for_runs(1)
    worker.send_signal(signal.SIGTERM)
    worker.wait_for_output("draining")
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    assert (study.trial(0)["state"], distributed.endings(study)) == ("queued", ["returned"])
    assert distributed.simulations() == []
