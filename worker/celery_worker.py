"""The distributed deployment's worker: Celery's threads, each minding a child process."""

import logging
import secrets
import threading
import time

from patency.errors import SetupError
from patency.logs import Outage
from patency.settings import Settings
from patency.storage.database import OUTAGES, Database, database_url
from patency.storage.migrate import is_current
from patency.worker.broker import WAKE_UP, make_celery, queue_of, wait_for_redis
from patency.worker.runner import Capabilities, Runner

POLL_SECONDS = 0.05

logger = logging.getLogger("patency.worker")


def run_worker(settings: Settings, able: Capabilities) -> None:
    """Work until interrupted. The first interrupt drains; a second stops the simulations."""
    app = make_celery(settings)
    database = Database.at(database_url(settings))
    _wait_for_schema(database)
    wait_for_redis(app)
    runner = Runner(database, settings, secrets.token_hex(6), able)

    def wake_up() -> None:
        with Outage(logger, "the database", OUTAGES):
            runner.work()

    app.task(wake_up, name=WAKE_UP, shared=False)
    app.set_default()  # where the pool's threads look the task up
    # Threads, not forks: simulations have processes of their own, and connections to the
    # database do not survive a fork.
    consumer = app.WorkController(
        pool_cls="threads",
        concurrency=runner.slots,
        queues=[queue_of(name) for name in runner.offers],
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    # Celery notices that a thread is free only when its event loop turns.
    consumer.timer.call_repeatedly(POLL_SECONDS, lambda: None)
    # Off the main thread, so that a signal is acted on even while Redis is frozen.
    consuming = threading.Thread(target=consumer.start, daemon=True)

    with runner:
        consuming.start()
        logger.info("worker ready", extra={"slots": runner.slots, "simulators": [*able.offers]})
        try:
            while consuming.is_alive():
                time.sleep(POLL_SECONDS)
            raise SetupError("the connection to Redis failed for good; see the log")
        except KeyboardInterrupt:
            pass
        finally:
            _drain(runner)


def _drain(runner: Runner) -> None:
    from celery.worker import state

    try:
        runner.draining = True
        state.should_stop = 0  # Celery's own flag, and its exit code: take no more messages
        logger.info("draining: running trials will end; signal again to hand them back")
        runner.wait_until_idle()
    except KeyboardInterrupt:
        runner.stop()
        runner.wait_until_idle()


def _wait_for_schema(database: Database) -> None:
    """Workers may start before Postgres does, or before `patency serve` has migrated it."""
    outage, announced = Outage(logger, "the database", OUTAGES), False
    while True:
        try:
            with database.read() as connection:
                if is_current(connection):
                    return
            if not announced:
                logger.info("the database is waiting to be migrated by `patency serve`")
                announced = True
        except OUTAGES:
            with outage:
                raise
        time.sleep(1)
