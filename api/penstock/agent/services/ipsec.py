"""The live state of IPsec tunnels."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from penstock.agent.agent import Agent
from penstock.channel.operations import IpsecOperations
from penstock.config.model import IpsecConnection
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.errors import PenstockError
from penstock.ipsec.ike.sas import IkeSa
from penstock.ipsec.ike.session import CharonUnreachableError, session_at
from penstock.ipsec.ike.settings import VICI_SOCKET
from penstock.ipsec.state import state_of
from penstock.revisions.edits import locate
from penstock.state import StateDirectory
from penstock.views.status import IpsecState

_READ_SECONDS = 3
_MOST_ASKED_SINGLY = 50  # for more, charon lists all its SAs in less time


class IpsecService(IpsecOperations):
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        self._agent = agent
        self._vici = state.ike / VICI_SOCKET
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)

    def states(self, names: list[str]) -> list[IpsecState]:
        known = {t.name: t for t in self._agent.current.configuration.document.ipsec}
        ike, live = self._agent.subsystems.ike, {}
        with suppress(DataplaneError):
            live = {t["name"]: t for t in self._client.request("status").get("ipsec", ())}
        connections = {name: ike.connection_of(name) for name in names}
        sas = self._sas({connection for connection in connections.values() if connection})
        installed = self._installed([name for name in names if sas.get(connections[name] or "")])
        return [
            state_of(
                known.get(name) or IpsecConnection.model_construct(name=name),
                live.get(name),
                ike,
                sas.get(connections[name] or "", []),
                installed.get(name, []),
            )
            for name in names
        ]

    def restart(self, name: str) -> None:
        def job() -> None:
            _, entry = locate(self._agent.current.configuration.public, ["ipsec", name])
            if not entry["enabled"]:
                raise PenstockError(f"IPsec tunnel '{name}' is disabled: enable it first.")
            self._agent.subsystems.ike.restart(name)

        self._agent.jobs.run(job)

    def _sas(self, connections: Collection[str]) -> dict[str, list[IkeSa]]:
        with suppress(CharonUnreachableError), session_at(self._vici, _READ_SECONDS) as session:
            if len(connections) > _MOST_ASKED_SINGLY:
                return session.sas_by_connection()
            return {connection: session.sas(connection) for connection in connections}
        return {}

    def _installed(self, names: list[str]) -> dict[str, list[dict[str, Any]]]:
        found = {}
        with suppress(DataplaneError):
            for name in names:
                found[name] = self._client.request("sas.list", name=name)["sas"]
        return found
