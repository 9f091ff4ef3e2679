"""All that the api may ask of the agent."""

from collections.abc import Callable

from pydantic import validate_call

from penstock.agent.agent import Agent
from penstock.agent.services.appliance import ApplianceService
from penstock.agent.services.capacity import Capacity
from penstock.agent.services.configuration import Service
from penstock.agent.services.counters import Counters
from penstock.agent.services.diagnostics import Diagnostics
from penstock.agent.services.health import HealthService
from penstock.agent.services.ipsec import IpsecService
from penstock.agent.services.observer import Observer
from penstock.state import StateDirectory
from penstock.wgquick.branches import Branches


def operations_of(agent: Agent, state: StateDirectory) -> dict[str, Callable[..., object]]:
    """The public methods of these, with every argument validated."""
    service, observer = Service(agent, state), Observer(agent, state)
    offers: list[object] = [
        service,
        observer,
        Capacity(agent, service, observer.driver_meter),
        *(kind(agent, state) for kind in (Counters, Diagnostics, IpsecService)),
        ApplianceService(agent),
        Branches(lambda: agent.current.configuration),
        HealthService(agent, state),
    ]
    return {
        name: validate_call(getattr(offer, name))
        for offer in offers
        for name in vars(type(offer))
        if not name.startswith("_")
    }
