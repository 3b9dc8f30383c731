"""`patency serve`: the HTTP interface, with the planner and the reconciler behind it."""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import uvicorn

from patency import logs
from patency.api.app import create_app
from patency.errors import InvalidInputError, SetupError
from patency.service.coordinator import Coordinator
from patency.service.projects import ensure_token
from patency.service.reconciler import is_minded
from patency.service.sessions import LINK_SECONDS, make_link_code
from patency.settings import Settings
from patency.storage.database import Database
from patency.storage.migrate import open_database
from patency.worker.embedded import embedded
from patency.worker.runner import Capabilities
from patency.worker.simulators import offers_with

SHUTDOWN_SECONDS = 10


def serve_http(
    host: str, port: int, simulators: Path | None, slots: int | None, threads: int | None
) -> None:
    logs.configure(structured=True)
    settings = Settings.from_environment()
    deployment = _deployment(settings, simulators, slots, threads)
    # Before all else, so that a first token is not made by a server that then cannot start.
    listener = _listen(host, port)
    database = open_database(settings)
    given = settings.token.get_secret_value() if settings.token else None
    if token := ensure_token(database, given):
        print(f"Your token, which is shown only this once:\n\n    export PATENCY_TOKEN={token}\n")

    with suppress(KeyboardInterrupt), deployment(database) as coordinator:
        config = uvicorn.Config(
            create_app(database, coordinator.wake_planner),
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}"
        _load_mathematics()
        print_link(database, url)
        print(f"Serving on {url}", flush=True)
        uvicorn.Server(config).run([listener])


def _load_mathematics() -> None:
    """Before any request: two threads that enter SciPy's circular imports at different points see
    half-made modules."""
    for module in ("patency.figures.models", "scipy.stats"):
        import_module(module)


def print_link(database: Database, url: str) -> None:
    link = f"{url.rstrip('/')}/sign-in?code={make_link_code(database)}"
    print(f"Dashboard, once within {LINK_SECONDS // 60} minutes: {link}")


def print_another_link(url: str) -> None:
    database = open_database(Settings.from_environment())
    if not is_minded(database):
        raise SetupError(
            f"no server is running on {database.address}, so a link would open nothing. Run this "
            f"with the server's settings, or sign in at {url.rstrip('/')}/dashboard with a token"
        )
    print_link(database, url)


def _deployment(
    settings: Settings, simulators: Path | None, slots: int | None, threads: int | None
) -> Callable[[Database], AbstractContextManager[Coordinator]]:
    if settings.broker_url is None:
        able = Capabilities(offers_with(simulators), slots, threads)
        return partial(embedded, settings=settings, able=able)
    if simulators or slots or threads:
        raise InvalidInputError(
            "PATENCY_BROKER_URL",
            "with this set, workers run the trials, so give --simulators, --slots and --threads "
            "to `patency worker`",
        )
    from patency.worker.broker import distributed, make_celery

    return partial(distributed, settings=settings, app=make_celery(settings))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SetupError(f"cannot listen on {host} port {port}: {cause}") from None
    # Inherited by each connection. asyncio would set it only had it made the socket, and
    # without it every reply on a kept-alive connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
