import threading

import httpx
import pytest
import uvicorn
from hypothesis import settings

from patency.api.app import create_app
from patency.service.projects import ensure_token
from patency.settings import Settings
from patency.solver.catalogue import BUILT_IN
from patency.solver.stent_fem.launch import keep_mpi_on_this_host
from patency.storage.migrate import open_database
from tests.support.deployment import Deployment
from tests.support.http import TOKEN, bearer, wait_until
from tests.support.machine import Machine
from tests.support.servers import Postgres, Redis, give_up, need

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops Postgres starts one of its own."""
    need("initdb", "postgres")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def fenicsx():
    if not BUILT_IN["stent-fem"].is_installed:
        give_up("needs FEniCSx and gmsh, which environment.yml provides")
    keep_mpi_on_this_host()


@pytest.fixture
def redis():
    need("redis-server")
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    url = (
        request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    )
    database = open_database(Settings(home=tmp_path / "home", database_url=url))
    yield database
    database.close()


@pytest.fixture
def client(database):
    """The application in this process, with nothing running in the background."""
    ensure_token(database, TOKEN)
    server = uvicorn.Server(uvicorn.Config(create_app(database), port=0, log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_until(lambda: server.started)
    host, port = server.servers[0].sockets[0].getsockname()
    with httpx.Client(base_url=f"http://{host}:{port}", headers=bearer(), timeout=60) as client:
        yield client
    server.should_exit = True
    thread.join()


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()
    print(machine.logs())  # shown if the test failed


@pytest.fixture
def distributed(postgres, redis, machine):
    return Deployment(machine, postgres, redis)


@pytest.fixture(params=["embedded", "distributed"])
def deployment(request, machine):
    if request.param == "embedded":
        return Deployment(machine)
    return request.getfixturevalue("distributed")
