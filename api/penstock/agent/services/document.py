"""Reading and editing the document in force."""

from typing import Any, Literal

from pydantic_core import to_json

from penstock.agent.agent import Agent, Current
from penstock.agent.services.wireguard import WireguardService, shown_tunnel
from penstock.channel.messages import Edited, Part, Terms
from penstock.channel.operations import DocumentOperations, IpsecOperations
from penstock.config.model import Port
from penstock.config.problems import Location
from penstock.errors import StaleError
from penstock.revisions.edits import Edit, apply_edit, locate, tag_of, without_peers
from penstock.revisions.refusals import refusing_part
from penstock.revisions.vault import Json


def _revision_tag(current: Current) -> str:
    return f'"{current.revision}"'


def require_match(current: Current, terms: Terms, path: list[str]) -> None:
    if terms.if_match is None:
        return
    _, node = locate(current.configuration.public, path)
    tags = {"*", _revision_tag(current)}
    if path and (isinstance(node, dict) or len(path) == 1):
        tags.add(tag_of(without_peers(node)))
    if tags.isdisjoint(terms.if_match):
        raise StaleError(
            f"It has changed since you read it; revision {current.revision} is in force."
            " Read it again, and repeat your change."
        )


class DocumentService(DocumentOperations):
    def __init__(self, agent: Agent, wireguard: WireguardService, ipsec: IpsecOperations) -> None:
        self._agent = agent
        self._wireguard = wireguard
        self._ipsec = ipsec

    def read(self, path: list[str]) -> Part:
        current = self._agent.current
        location, node = locate(current.configuration.public, path)
        tag = tag_of(without_peers(node)) if location else _revision_tag(current)
        return Part(to_json(self._with_state(current, location, node)).decode(), tag)

    def entry(self, path: list[str]) -> Json:
        entry: Json = without_peers(locate(self._agent.current.configuration.public, path)[1])
        return entry

    def entries(self, section: Literal["bonds", "ipsec", "ports", "routes"]) -> list[Json]:
        entries: list[Json] = self._agent.current.configuration.public[section]
        return entries

    def ports(self) -> list[Port]:
        return self._agent.current.configuration.document.ports

    def edit(self, edit: Edit, terms: Terms) -> Edited:
        return self._agent.jobs.run(lambda: self._edit(edit, terms))

    def _edit(self, edit: Edit, terms: Terms) -> Edited:
        require_match(self._agent.current, terms, edit.path)
        data, location = apply_edit(self._agent.current.configuration.public, edit)
        with refusing_part(data, location):
            outcome = self._agent.change(data, terms, as_stored=edit.action == "restore")
        current = self._agent.current
        if terms.dry_run or not location:
            return Edited(outcome, _revision_tag(current))
        node: Any = current.configuration.public
        for step in location:  # by place: to look for a name would walk all the peers
            node = node[step]
        item = self._with_state(current, location, node) if isinstance(location[-1], int) else None
        return Edited(outcome, tag_of(without_peers(node)), item)

    def _with_state(self, current: Current, location: Location, node: Json) -> Json:
        match location:
            case ("wireguard", int(index)):
                return shown_tunnel(node, self._wireguard.live_tunnels(current)[index])
            case ("wireguard", int(index), "peers", int(place)):
                tunnel = current.configuration.document.wireguard[index]
                (state,) = self._wireguard.peer_states(tunnel, [tunnel.peers[place]])
                return node | {"state": state}
            case ("ipsec", int()):
                return node | {"state": self._ipsec.states([node["name"]])[0]}
        return node
