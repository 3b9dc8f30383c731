"""Redis, Postgres, the planner and the network let the service down."""

import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from sqlalchemy import select

from patency import InvalidInputError
from patency.settings import Settings
from patency.storage.migrate import open_database
from patency.storage.tables import studies as studies_table
from patency.worker.broker import TIMEOUT_SECONDS, make_celery, queue_of
from tests.support import studies
from tests.support.deployment import LEASE, Deployment
from tests.support.http import TOKEN, Study, ok, wait_until
from tests.support.servers import Postgres, Redis, free_port, frozen, need


@contextmanager
def flushed(redis):
    redis.client().flushall()
    yield


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def suspended(redis):
    return frozen(redis.process)


@contextmanager
def demoted(redis):
    """As in a failover: it unblocks its clients with an error, and refuses writes."""
    redis.client().replicaof("127.0.0.1", free_port())
    yield
    redis.client().replicaof("no", "one")


@pytest.mark.parametrize("harm", [flushed, stopped, suspended, demoted])
def test_redis_may_fail_with_work_queued_and_running(distributed, harm):
    worker = distributed.start_runner()
    running = distributed.study(budget=3, gated=True)
    distributed.wait_for_runs(1)
    queued = distributed.study(budget=3)
    wait_until(lambda: distributed.redis.client().llen(queue_of("test")))

    with harm(distributed.redis):
        # Redis does not come back until these have been answered, so none can have needed it.
        Study.create(distributed.client).run(3)
        time.sleep(TIMEOUT_SECONDS + LEASE)
        distributed.let_finish()
        running.wait_for_count("complete", 1)

    for study in (running, queued, distributed.study(budget=2)):
        trials = distributed.check_the_promise(study)
        assert {(trial["state"], trial["attempt"]) for trial in trials} == {("complete", 1)}
    assert worker.poll() is None


def test_a_postgres_crash_longer_than_a_lease_repeats_no_run(machine, redis):
    need("initdb", "postgres")
    with Postgres() as postgres:
        deployment = Deployment(machine, postgres, redis)
        deployment.start_runner(slots=2)
        study = deployment.study(budget=2, gated=True)
        finishing, _ = deployment.wait_for_runs(2)
        outside = Study.create(deployment.client)
        acknowledged = outside.run(2)
        with stopped(postgres):
            deployment.let_finish(finishing)
            assert deployment.client.get("/health").status_code == 503
            assert deployment.client.get(study.url).status_code == 503
            time.sleep(2 * LEASE)
        study.wait_for_count("complete", 1)
        time.sleep(1.5 * LEASE)
        deployment.let_finish()
        trials = deployment.check_the_promise(study)
        assert [(trial["state"], trial["attempt"]) for trial in trials] == [("complete", 1)] * 2
        assert len(deployment.runs()) == 2
        assert outside.trials() == acknowledged


def test_health_answers_while_postgres_is_frozen(machine):
    need("initdb", "postgres")
    with Postgres() as postgres:
        client = machine.serve(database_url=postgres.url()).client
        ok(client.get("/health"))
        with frozen(postgres.process):
            assert client.get("/health").status_code == 503
        wait_until(lambda: client.get("/health").is_success)


def test_a_worker_with_a_bad_broker_url_says_so_and_is_never_ready(postgres, machine):
    need("redis-server")
    machine.settings["database_url"] = postgres.new_database()
    open_database(Settings(**machine.settings)).close()
    bad_port = machine.run("worker", broker_url="redis://127.0.0.1:63x9", expect=2)
    assert bad_port.logged().startswith("error: PATENCY_BROKER_URL")
    for url in ("redis://127.0.0.1/0?socket_timeout=5", "redis://:sec;ret@127.0.0.1/0"):
        with pytest.raises(InvalidInputError, match="its options may be"):
            make_celery(Settings(**machine.settings, broker_url=url))
    with Redis() as redis:
        redis.client().config_set("requirepass", "right")
        for password in (":wrong@", ""):
            url = redis.url().replace("//", f"//{password}")
            logged = machine.run("worker", broker_url=url, expect=1).logged()
            assert logged.startswith("error: Redis refused the password")


def test_another_applications_celery_settings_are_ignored(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://127.0.0.1/7")
    settings = Settings(database_url="postgresql://", broker_url="redis://127.0.0.1/0")
    assert make_celery(settings).connection_for_write().virtual_host == "0"


def test_a_worker_may_start_before_the_server_has_made_the_schema(postgres, redis, machine):
    machine.settings |= {"database_url": postgres.new_database(), "broker_url": redis.url()}
    worker = machine.start("worker")
    worker.wait_for_output("waiting to be migrated")
    machine.run("worker-health", expect=1)
    machine.serve()
    worker.wait_for_output("worker ready")
    machine.run("worker-health")


def send_and_hang_up(url, path, body, key):
    """The server gets the whole request, but its reply goes nowhere."""
    content = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
    head += f"Idempotency-Key: {key}\r\nContent-Length: {len(content)}\r\n\r\n"
    with socket.create_connection((httpx.URL(url).host, httpx.URL(url).port)) as connection:
        connection.sendall((head + content).encode())
        time.sleep(0.01)


@pytest.mark.parametrize(("method", "budget"), [("sobol", 160), ("auto", 40)])
def test_sixteen_clients_retry_against_two_servers(deployment, method, budget):
    servers = [deployment.api, deployment.machine.serve()]
    study = Study.create(deployment.client, method=method, budget=budget)

    def work(client_number):
        choose = random.Random(client_number).choice
        told = []
        while True:
            key = f"{client_number}-{len(told)}"
            send_and_hang_up(choose(servers).url, f"{study.url}/ask", {}, key)
            trials = Study(choose(servers).client, study.id).answer(key)["trials"]
            if not trials:
                return told
            result = {"outputs": studies.outputs(trials[0]["parameters"])}
            path = f"{study.url}/trials/{trials[0]['number']}/tell"
            send_and_hang_up(choose(servers).url, path, result, key)
            told.append(ok(choose(servers).client.post(path, json=result)))

    with ThreadPoolExecutor(16) as pool:
        told = [trial for trials in pool.map(work, range(16)) for trial in trials]
    stored = deployment.check_the_promise(study)
    assert sorted(told, key=lambda trial: trial["number"]) == stored
    assert len({json.dumps(trial["parameters"]) for trial in stored}) == budget
    assert not any('"error"' in server.logged().lower() for server in servers)


def test_a_killed_refit_is_done_again_while_every_slot_is_busy(deployment):
    deployment.start_runner()
    deployment.study(gated=True)
    deployment.wait_for_runs(1)
    study = Study.create(deployment.client)
    generator = random.Random(0)
    database = open_database(Settings(**deployment.machine.settings))

    def is_being_refitted():
        query = select(studies_table.c.planner).where(studies_table.c.id == study.id)
        with database.read() as connection:
            return connection.scalar(query)

    def a_refit_is_caught():
        designs = [{"x": generator.random(), "y": generator.random()} for _ in range(600)]
        runs = [{"parameters": design, "outputs": studies.outputs(design)} for design in designs]
        ok(deployment.client.post(f"{study.url}/trials", json=runs))
        wait_until(lambda: is_being_refitted() or study.get()["model"]["current"], every=0)
        return is_being_refitted()

    def planners():
        found = []
        for process in deployment.machine.processes():
            with suppress(psutil.Error):
                found += [process] * (process.cmdline()[-1:] == ["patency.service.planner"])
        return found

    victims = planners()
    wait_until(a_refit_is_caught)
    for planner in victims:
        planner.kill()
    database.close()
    wait_until(lambda: (now := study.get())["model"]["trials"] == now["imported"])
    assert not set(planners()) & set(victims)
    assert len(deployment.simulations()) == 1
