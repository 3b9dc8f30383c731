"""`patency worker`, and its health check."""

import socket
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from patency import logs
from patency.errors import SetupError
from patency.service.fleet import list_workers
from patency.settings import Settings
from patency.storage.database import Database, database_url
from patency.worker.runner import Capabilities
from patency.worker.simulators import offers_with


def work(
    simulators: Path | None, slots: int | None, threads: int | None, ranks: int | None
) -> None:
    from patency.worker.celery_worker import run_worker

    logs.configure(structured=True)
    able = Capabilities(offers_with(simulators), slots, threads)
    settings = Settings.from_environment()
    with suppress(KeyboardInterrupt):
        run_worker(settings.model_copy(update={"ranks": ranks or settings.ranks}), able)


def check_health() -> None:
    database = Database.at(database_url(Settings.from_environment()))
    try:
        alive = list_workers(database).workers
    except DBAPIError as error:
        raise SetupError(f"cannot read {database.address}: {logs.first_line(error)}") from None
    if not any(worker.name.rpartition(":")[0] == socket.gethostname() for worker in alive):
        raise SetupError(f"{database.address} has not heard from this host within a lease")
    print("A worker on this host is alive.")
