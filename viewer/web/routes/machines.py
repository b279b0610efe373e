"""The other machines that the viewer follows."""

from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.machines import MachineJson, MachineList


def machines(context: Context) -> MachineList:
    """The other machines, and whether each is connected."""
    return MachineList(machines=[MachineJson.of(machine) for machine in context.services.machines.all()])


ROUTES = [Endpoint("/api/machines", machines)]
