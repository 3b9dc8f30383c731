"""Celery on Redis, which only wakes workers. A message names no trial, so any may be lost,
repeated or erased: the publisher keeps each queue as long as the database's."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from patency.errors import InvalidInputError, SetupError
from patency.logs import Outage
from patency.service.claims import count_claimable
from patency.service.coordinator import Coordinator
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database

try:
    from celery import Celery
    from kombu import Connection
    from kombu.exceptions import OperationalError
    from redis import AuthenticationError, RedisError
except ImportError:
    raise SetupError('workers need the server extra: pip install ".[server]"') from None

WAKE_UP = "patency.wake_up"
TIMEOUT_SECONDS = 2
TOP_UP_SECONDS = 0.5
_REDIS_OUTAGES = (OperationalError, RedisError, OSError)

logger = logging.getLogger("patency.broker")


def queue_of(simulator: str) -> str:
    """A queue for each simulator, so that a wake-up reaches a worker that can use it."""
    return f"patency.{simulator}"


def make_celery(settings: Settings) -> Celery:
    # Celery would heed these before its own settings, and they belong to some other application.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{name}", None)
    app = Celery("patency", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=_broker_url(settings),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,  # as Kombu classes a failover, or a full Redis
        broker_transport_options={
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
        },
        accept_content=["json"],
        task_ignore_result=True,
        # Leases do the retrying. With late acks, Redis would deliver a long task again.
        task_acks_late=False,
        # Otherwise a busy worker takes the wake-ups that an idle one is waiting for.
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    try:
        _connect(app)  # which only reads the URL
    except (TypeError, KeyError, ValueError):  # whose words may hold the password
        raise InvalidInputError(
            "PATENCY_BROKER_URL",
            "its options may be ssl_ca_certs, ssl_certfile, ssl_keyfile and ssl_cert_reqs; "
            "in a password, write ; as %3B",
        ) from None
    return app


def _broker_url(settings: Settings) -> str:
    if settings.database_url is None:
        raise InvalidInputError("PATENCY_DATABASE_URL", "set it, as workers need Postgres")
    try:
        url = urlsplit(settings.broker_url.get_secret_value() if settings.broker_url else "")
        valid = url.scheme in ("redis", "rediss") and url.port != 0
    except ValueError:
        valid = False
    if not (valid and re.fullmatch(r"/?\d*", url.path)):
        raise InvalidInputError("PATENCY_BROKER_URL", "expected redis://:PASSWORD@HOST:PORT/0")
    if url.scheme == "rediss" and "ssl_cert_reqs" not in url.query:
        # Left to itself, Kombu trusts any certificate.
        url = url._replace(query=f"{url.query}&ssl_cert_reqs=required".lstrip("&"))
    return url.geturl()


def wait_for_redis(app: Celery) -> None:
    """Workers may start before Redis does, but no wait will mend a password."""
    outage = Outage(logger, "Redis", _REDIS_OUTAGES)
    while True:
        try:
            with _connect(app) as connection:
                connection.connect()
                return
        except _REDIS_OUTAGES as error:
            if any(isinstance(each, AuthenticationError) for each in (error, error.__cause__)):
                raise SetupError("Redis refused the password in PATENCY_BROKER_URL") from None
            with outage:
                raise
        time.sleep(1)


@contextmanager
def distributed(database: Database, settings: Settings, app: Celery) -> Iterator[Coordinator]:
    """Plan trials in the background, and leave them to workers."""
    coordinator = Coordinator(database, settings)
    woken, stopping = threading.Event(), threading.Event()
    coordinator.on_queued = woken.set

    def publish() -> None:
        database_outage = Outage(logger, "the database", OUTAGES)
        publisher = _Publisher(app)
        while not stopping.is_set():
            # Whoever queued a trial announces it. Mending losses is left to one process.
            announced = woken.wait(TOP_UP_SECONDS)
            woken.clear()
            if announced or coordinator.reconciler.leads:
                with database_outage:
                    publisher.top_up(count_claimable(database))

    # A thread of its own, so that a frozen Redis holds up neither requests nor leases.
    threading.Thread(target=publish, daemon=True).start()
    try:
        with coordinator:
            yield coordinator
    finally:
        stopping.set()


class _Publisher:
    def __init__(self, app: Celery) -> None:
        self._app = app
        self._outage = Outage(logger, "Redis", _REDIS_OUTAGES)
        self._connection = _connect(self._app)

    def top_up(self, claimable: dict[str, int]) -> None:
        if not claimable:
            return
        with self._outage:
            for simulator, count in claimable.items():
                queue = queue_of(simulator)
                waiting = self._connection.default_channel.queue_declare(queue).message_count
                for _ in range(count - waiting):
                    self._app.send_task(
                        WAKE_UP, queue=queue, connection=self._connection, retry=False
                    )
        if self._outage.ongoing:
            self._connection.collect()
            self._connection = _connect(self._app)


def _connect(app: Celery) -> Connection:
    return app.connection_for_write(transport_options={"max_retries": 0})
