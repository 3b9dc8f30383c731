"""A worker that is only an entry in the register: the test claims and reports for it."""

from patency.service import workers
from patency.service.planner import Planner


def enlist(database, slots, simulator="mine", host="host"):
    worker = workers.Registration(simulator + host, host, slots, {simulator: ""})
    workers.register(database, worker, 600)
    Planner(database, "planner").plan_all()
    return worker
