"""`/workers` and `/simulators`"""

from patency.api.context import TheContext
from patency.api.guard import guarded_router
from patency.replies import WorkerList
from patency.service import fleet
from patency.service.fleet import SimulatorList

router = guarded_router("", "operations")


@router.get("/workers")
def list_workers(context: TheContext) -> WorkerList:
    """The workers that are alive. All projects share them."""
    return fleet.list_workers(context.database)


@router.get("/simulators")
def list_simulators(context: TheContext) -> SimulatorList:
    """The simulators that a study can name: built in, or registered by a live worker."""
    return fleet.list_simulators(context.database)
