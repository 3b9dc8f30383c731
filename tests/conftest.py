import threading

import httpx
import pytest
import uvicorn
from hypothesis import settings

from patency.api.app import create_app
from patency.service.projects import ensure_token
from patency.settings import Settings
from patency.storage.migrate import open_database
from tests.support.http import TOKEN, bearer, wait_until
from tests.support.machine import Machine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def database(tmp_path):
    database = open_database(Settings(home=tmp_path / "home", database_url=None))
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
