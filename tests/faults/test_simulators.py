"""Simulators crash, hang, flood and refuse to die."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from patency.worker.log import LOG_HEAD_BYTES, LOG_TAIL_BYTES
from tests.support.http import Study, ok, wait_until

REASONS = {
    "segfault": "signal 11 (Segmentation fault)",
    "out of memory": "killed by SIGKILL",
    "hang": "wall limit of 3 s",
    "write nothing": "without writing its outputs",
    "flood": "exit code 1: diverged at last",
}


def check_that_half_fail(deployment, study, reason):
    """The first four Sobol points have two on each side of x = 1/2."""
    trials = deployment.check_the_promise(study)
    assert sorted(trial["state"] for trial in trials) == ["complete"] * 2 + ["failed"] * 2
    failed = [trial for trial in trials if trial["parameters"]["x"] >= 0.5]
    assert all(reason in trial["failure"] for trial in failed), failed
    return failed


def test_each_kind_of_failure_has_its_reason_and_the_study_goes_on(deployment):
    deployment.start_runner(slots=2)
    for fault, reason in REASONS.items():
        limit = 3 if fault == "hang" else None
        study = deployment.study(budget=4, fault=fault, fault_from=0.5, wall_limit_s=limit)
        failed = check_that_half_fail(deployment, study, reason)
    log = deployment.client.get(f"{study.url}/trials/{failed[0]['number']}/log").text
    assert log.startswith("started\n")
    assert log.endswith("diverged at last\n")
    assert "bytes omitted" in log
    assert len(log) < LOG_HEAD_BYTES + LOG_TAIL_BYTES + 100


UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
SMALL_DISK = 'mkdir -p "$0" && mount -t tmpfs -o size=30m small "$0" && exec "$@"'


def test_a_simulator_may_fill_the_disk(deployment, tmp_path):
    """Embedded, the database is on that disk too."""
    prefix = [*UNSHARE, SMALL_DISK, tmp_path / "small"]
    if sys.platform != "linux" or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace, to make a small disk")
    runner = deployment.start_runner(prefix=prefix, home=tmp_path / "small")
    if not deployment.redis:
        deployment.client.base_url = runner.wait_for_output(r"Serving on (\S+)")[1]
    study = deployment.study(budget=4, fault="fill the disk", fault_from=0.5)
    check_that_half_fail(deployment, study, "with the disk full")


def test_a_simulator_that_cannot_start_pauses_the_study_and_spends_nothing(deployment):
    script = deployment.machine.folder / "solve"
    deployment.register("typo", command=["./solve", "{output}"])
    runner = deployment.start_runner(slots=2)
    assert "typo cannot start here: there is no program ./solve" in runner.logged()
    study = Study.create(deployment.client, budget=3, simulator={"name": "typo"})
    assert "there is no program ./solve" in study.wait_for("paused")["reason"]
    wait_until(lambda: {trial["state"] for trial in study.trials()} == {"queued"})
    assert study.get()["spent"] == 0

    script.write_text("""#!/bin/sh\necho '{"f": 1, "c": 1}' > "$1"\n""")
    script.chmod(0o755)
    ok(study.change(state="running"))
    assert [trial["state"] for trial in deployment.check_the_promise(study)] == ["complete"] * 3


def test_cancelling_stops_the_queued_and_the_stubborn(deployment):
    deployment.start_runner()
    running = deployment.study(budget=5, gated=True, fault="stubborn grandchild")
    deployment.wait_for_runs(1)
    queued = deployment.study(budget=5)
    queued.wait_for_count("queued", 1)
    assert len(deployment.simulations()) >= 2
    for study in (queued, running):
        assert ok(study.change(state="cancelled"))["spent"] == 0
    for study in (queued, running):
        (trial,) = deployment.check_the_promise(study, "cancelled")
        assert trial["state"] == "cancelled"
    assert len(deployment.runs()) == 1


def test_deleting_a_study_stops_its_simulation_and_frees_the_slot(deployment):
    runner = deployment.start_runner()
    doomed = deployment.study(gated=True)
    deployment.wait_for_runs(1)
    assert deployment.client.delete(doomed.url).status_code == 204
    (trial,) = deployment.check_the_promise(deployment.study())
    assert trial["state"] == "complete"
    assert "Traceback" not in runner.logged()


def test_a_cancel_racing_tells_keeps_exactly_those_acknowledged(deployment):
    for delay in (0, 0.01, 0.03):
        study = Study.create(deployment.client, method="sobol", budget=50)
        trials = study.answer(count=40)["trials"]
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(study.tell, trials)
            time.sleep(delay)
            ok(study.change(state="cancelled"))
        states = [{200: "complete", 409: "cancelled"}[reply.status_code] for reply in replies]
        assert [t["state"] for t in deployment.check_the_promise(study, "cancelled")] == states
