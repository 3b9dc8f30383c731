"""The Compose files, with no Docker engine: as Compose reads them, and as plain processes."""

import json
import os
import re
import shutil
import subprocess

import psycopg
import pytest
import redis

from tests.support.http import Study, wait_until
from tests.support.servers import Postgres, Redis, free_port, need
from tests.support.studies import ROOT

ONE_HOST = ["docker-compose.yml"]
OPENED = [*ONE_HOST, "deploy/open-to-workers.yml"]
WORKER_ONLY = ["deploy/worker-only.yml"]
SECRETS = {"POSTGRES_PASSWORD": "pg-secret", "REDIS_PASSWORD": "redis-secret", "PATENCY_TOKEN": "t"}
ALL = SECRETS | {"SERVER_ADDRESS": "127.0.0.1", "TLS_FOLDER": "/tls"}


def config(files, variables):
    need("docker-compose")
    options = [word for file in files for word in ("--file", file)]
    return subprocess.run(
        ["docker-compose", "--env-file", os.devnull, *options, "config", "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"]} | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def services(files, variables=ALL):
    return json.loads(config(files, variables).stdout)["services"]


def published(files):
    return {
        (name, port["host_ip"], port["target"])
        for name, service in services(files, ALL | {"SERVER_ADDRESS": "192.0.2.1"}).items()
        for port in service.get("ports", [])
    }


def test_only_the_api_is_published_unless_the_override_is_chosen():
    api = ("api", "127.0.0.1", 8000)
    assert published(ONE_HOST) == {api}
    assert published(OPENED) == {api, ("postgres", "192.0.2.1", 5432), ("redis", "192.0.2.1", 6380)}
    assert published(WORKER_ONLY) == set()


@pytest.mark.parametrize("missing", ALL)
def test_no_secret_or_address_has_a_default(missing):
    refused = config(OPENED, {name: value for name, value in ALL.items() if name != missing})
    assert refused.returncode != 0
    assert missing in refused.stderr


def make_certificate(folder):
    folder.mkdir()
    subprocess.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -keyout server.key -out server.crt "
        "-subj /CN=patency -addext subjectAltName=IP:127.0.0.1",
        shell=True,
        cwd=folder,
        check=True,
        capture_output=True,
    )


def test_a_remote_worker_reaches_the_opened_servers_by_verified_tls_alone(machine, tmp_path):
    """The servers get the override's options, and Patency the worker-only file's settings."""
    need("initdb", "postgres", "redis-server", "openssl")
    make_certificate(tmp_path / "tls")
    make_certificate(tmp_path / "impostor")
    opened, worker = services(OPENED), services(WORKER_ONLY)["worker"]
    ports = {"5432": free_port(), "6380": free_port()}

    def here(word, tls="tls"):
        for port, ours in ports.items():
            word = word.replace(port, str(ours)) if word == port or f":{port}/" in word else word
        word = word.replace("/simulators/", f"{ROOT}/examples/beam/")
        return word.replace("/tls/", f"{tmp_path / tls}/")

    def settings(tls="tls"):
        variables = worker["environment"].items()
        return {k.removeprefix("PATENCY_").lower(): here(v, tls) for k, v in variables}

    redis_options = [here(word) for word in opened["redis"]["command"][4:]]
    with Postgres(port=ports["5432"]) as postgres, Redis(*redis_options) as broker:
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute("CREATE DATABASE patency")
            connection.execute("ALTER USER patency PASSWORD 'pg-secret'")
        postgres.stop()
        for file in (*(tmp_path / "tls").iterdir(), ROOT / "deploy" / "pg_hba.conf"):
            shutil.copy(file, postgres.folder)
        postgres.take_files()
        options = opened["postgres"]["command"][1:]
        postgres.options = [re.sub("=/.*/", f"={postgres.folder}/", word) for word in options]
        postgres.password = "pg-secret"
        postgres.start()
        broker.client().config_set("requirepass", "redis-secret")

        with pytest.raises(psycopg.OperationalError, match="no encryption"):
            psycopg.connect(postgres.url(), sslmode="disable")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(port=ports["6380"], ssl=True, ssl_cert_reqs=None, retry=None).ping()

        client = machine.serve(**settings()).client
        deceived = settings() | {"broker_url": settings("impostor")["broker_url"]}
        wary = machine.start("worker", **deceived)
        wary.wait_for_output("certificate verify failed")
        assert "redis-secret" not in wary.logged()
        wary.kill()

        machine.start(*map(here, worker["command"]), **settings())
        beam = {"width_mm": {"low": 20, "high": 40}, "height_mm": {"value": 100}}
        terms = {"parameters": beam, "objective": {"minimise": "mass_kg"}, "constraints": {}}
        study = Study.create(client, budget=3, simulator={"name": "beam"}, **terms)
        wait_until(lambda: study.get()["counts"]["complete"] == 3)
