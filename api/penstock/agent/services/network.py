"""The routes, and what Linux knows of the network."""

from typing import Any

from penstock.agent.agent import Agent
from penstock.agent.services.route_list import list_routes
from penstock.channel.messages import RouteSelection
from penstock.channel.operations import NetworkOperations
from penstock.dataplane.record import read_record
from penstock.host import sysctl
from penstock.host.commands import PROTOCOL, ip_json
from penstock.host.rules import Slot
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.views.status import Neighbour


class NetworkService(NetworkOperations):
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        self._agent = agent
        self._state = state

    def neighbours(self) -> list[Neighbour]:
        ports = {port.name for port in self._agent.current.configuration.document.ports}
        found = [
            _neighbour(entry) for entry in ip_json("neighbour", "show") if entry["dev"] in ports
        ]
        return sorted(found, key=lambda entry: (entry.port, entry.address))

    def routes(self, search: str, start: int, limit: int) -> RouteSelection:
        configuration = self._agent.current.configuration
        return list_routes(
            configuration.document,
            configuration.public["routes"],
            search,
            slice(start, start + limit),
        )

    def linux_routing(self) -> Json:
        record = read_record(self._state.dataplane_record)
        tables = {str(table) for table in Slot(record.slot).table_ids} if record else set()
        found = {}
        for family in sysctl.families():
            routes = ip_json("-N", f"-{family}", "route", "show", "table", "all")
            rules = ip_json("-N", "-details", f"-{family}", "rule", "show")
            found[f"ipv{family}"] = {
                "rules": [rule for rule in rules if rule.get("protocol") == str(PROTOCOL)],
                "routes": [route for route in routes if route.get("table") in tables],
            }
        return found


def _neighbour(entry: dict[str, Any]) -> Neighbour:
    state = " ".join(entry.get("state", ["none"])).lower()
    return Neighbour(port=entry["dev"], address=entry["dst"], mac=entry.get("lladdr"), state=state)
