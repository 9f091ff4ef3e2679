"""What the api may ask about the document, and do to it. No argument is a path."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from penstock.agent.agent import Agent, Current, Terms
from penstock.config.keys import public_key_of
from penstock.config.model import Peer, Tunnel
from penstock.config.route_list import list_routes
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.dataplane.peer_list import Order, free_addresses, select_peers
from penstock.dataplane.peer_state import read_states
from penstock.errors import StaleError
from penstock.hardware.inventory import Inventory
from penstock.health.checks.gateway import of_fault
from penstock.ipsec.state import summaries
from penstock.release import VERSION
from penstock.revisions import difference
from penstock.revisions.configuration import with_secrets
from penstock.revisions.edits import Edit, apply_edit, locate, path_to, tag_of, without_peers
from penstock.revisions.refusals import refusing_part
from penstock.revisions.roles import needs_admin
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.views import Outcome, Revision, RevisionEntry, Status, TunnelState

MAX_PAGE = 5_000
_HEALTH_SECONDS = 1.5
_READ_SECONDS = 5
_CERTIFICATE_POLL_SECONDS, _CERTIFICATE_POLLS = 0.25, 40

Number = Annotated[int, Field(ge=0, le=2**53)]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE + 1)]


def _tag(current: Current, path: list[str], node: Any) -> str:
    return tag_of(without_peers(node)) if path else f'"{current.revision}"'


def _public_key(tunnel: Tunnel) -> str:
    assert tunnel.private_key
    return public_key_of(tunnel.private_key.get_secret_value())


def _shown_tunnel(entry: Json, state: TunnelState) -> Json:
    return {**without_peers(entry), "mtu": state.mtu, "state": state}


class Service:
    """For any thread. Each public method is an operation."""

    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        self._agent = agent
        self._probe = DataplaneClient(state.path, timeout=_HEALTH_SECONDS, places=READERS)
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)

    def health(self) -> bool:
        with suppress(DataplaneError):
            return not self._agent.fault and self._probe.request("status")["revision"] > 0
        return False

    def status(self) -> Status:
        current, placement = self._agent.current, self._agent.subsystems.dataplane.placement
        fault, live = current.fault or self._agent.fault, {}
        leased, appliance = self._agent.subsystems.leases.addresses, self._agent.appliance
        try:
            live = self._probe.request("status")
        except DataplaneError as error:
            fault = fault or str(error)
        health = self._agent.health.report("fault", of_fault(fault))
        return Status(
            version=VERSION,
            healthy=not fault,
            fault=fault,
            revision=current.revision,
            pending=current.pending,
            lapsed=self._agent.lapsed,
            warnings=[item.text for item in health],
            health=health,
            mode=placement.mode if placement else None,
            placement=str(placement) if placement else None,
            threads=placement.threads if placement else [],
            crypto=live.get("crypto"),
            dataplane_restarts=self._agent.restarts,
            repairs=self._agent.subsystems.host.mender.repairs,
            ports=[port | {"lease": leased.get(port["name"])} for port in live.get("ports", [])],
            tunnels=self._tunnel_states(current, live),
            ipsec=summaries(current.configuration.document.ipsec, live, self._agent.subsystems.ike),
            drops=live.get("drops", {}),
            appliance=appliance.summary() if appliance else None,
        )

    def hardware(self) -> Inventory:
        inventory = self._agent.machine.inventory(self._agent.current.configuration.document)
        ports = self.status().ports
        inventory.note_links({p.name: (p.link_up, p.card.speed_mbps) for p in ports if p.card})
        return inventory

    def read(self, path: list[str]) -> Json:
        return self._show(self._agent.current, path)

    def routing_table(self, search: str) -> list[Json]:
        configuration = self._agent.current.configuration
        return list_routes(configuration.document, configuration.public["routes"], search)

    def tunnels(self) -> list[Json]:
        current = self._agent.current
        entries, states = current.configuration.public["wireguard"], self._live_tunnels(current)
        return [_shown_tunnel(e, s) for e, s in zip(entries, states, strict=True)]

    def peers(
        self,
        tunnel: str,
        search: str,
        order: Order | None,
        start: Number,
        after: str | None,
        limit: PageSize,
    ) -> Json:
        """A page begins after the peer named `after` or, if that has gone, at its old place."""
        model, entries = self._tunnel(tunnel)
        places = select_peers(self._client, model, entries, search, order)
        if after is not None:
            start = next(
                (n + 1 for n, i in enumerate(places) if entries[i]["name"] == after), start
            )
        page = places[start : start + limit]
        states = self._peer_states(model, [model.peers[i] for i in page])
        return {
            "items": [entries[i] | {"state": s} for i, s in zip(page, states, strict=True)],
            "last": start + limit - 1 if start + limit < len(places) else None,
            "total": len(places),
        }

    def free_addresses(self, tunnel: str) -> list[str]:
        return free_addresses(self._tunnel(tunnel)[0])

    def edit(self, edit: Edit, terms: Terms) -> Json:
        """Returns the outcome, and the edited part as `read` would if it is still there."""
        return self._agent.jobs.run(lambda: self._edit(edit, terms))

    def roll_back(self, revision: Number, terms: Terms) -> Outcome:
        def job() -> Outcome:
            self._require_match(terms, [])
            self._agent.store.entry(revision)
            data = self._agent.store.document(revision)
            summary = f"Rolled back to revision {revision}"
            with refusing_part(data, ()):
                return self._agent.change(data, terms, summary, as_stored=True)

        return self._agent.jobs.run(job)

    def confirm(self, revision: Number | None, terms: Terms) -> None:
        self._agent.jobs.run(lambda: self._agent.confirm(revision, is_admin=terms.is_admin))

    def cancel(self, revision: Number | None, terms: Terms) -> None:
        agent = self._agent
        agent.jobs.run(lambda: agent.cancel(revision, terms.author, is_admin=terms.is_admin))

    def revisions(self, before: Number | None, limit: PageSize) -> list[RevisionEntry]:
        store = self._agent.store
        return store.entries(store.latest + 1 if before is None else before, limit)

    def revision(self, number: Number) -> Revision:
        store = self._agent.store
        entry = store.entry(number)
        document = store.document(number)
        steps = difference.compare(store.document(number - 1), document)
        way_back = difference.compare(self._agent.current.configuration.public, document)
        return Revision(
            **dict(entry),
            difference=difference.describe(steps),
            rollback_needs="admin" if needs_admin(way_back) else "operator",
        )

    def revision_document(self, number: Number) -> Json:
        self._agent.store.entry(number)
        return self._agent.store.document(number)

    def document_with_secrets(self) -> Json:
        return with_secrets(self._agent.current.configuration.document)

    def preshared_key(self, tunnel: str, peer: str) -> str | None:
        configuration = self._agent.current.configuration
        locate(configuration.public, ["wireguard", tunnel, "peers", peer])
        key = configuration.peers[tunnel][peer][1].preshared_key
        return key.get_secret_value() if key else None

    def ipsec_for_export(self, name: str) -> Json:
        """With its pre-shared key, and without its private key."""
        configuration = self._agent.current.configuration
        (_, index), entry = locate(configuration.public, ["ipsec", name])
        psk = configuration.document.ipsec[int(index)].psk
        return {**entry, "psk": psk and psk.get_secret_value(), "private_key": None}

    def certificate(self, unless: str | None, wait: bool) -> list[str] | None:
        """The uploaded certificate and its key. May wait a while for another than `unless`."""
        for _ in range(_CERTIFICATE_POLLS):
            management = self._agent.current.configuration.document.management
            if not wait or management.certificate != unless:
                break
            if self._agent.jobs.closed.wait(_CERTIFICATE_POLL_SECONDS):
                break
        if management.certificate and management.private_key:
            return [management.certificate, management.private_key.get_secret_value()]
        return None

    def _edit(self, edit: Edit, terms: Terms) -> Json:
        self._require_match(terms, edit.path)
        data, part = apply_edit(self._agent.current.configuration.public, edit)
        with refusing_part(data, part):
            outcome = self._agent.change(data, terms, as_stored=edit.action == "restore")
        current = self._agent.current
        if terms.dry_run or not part:
            return {"outcome": outcome, "tag": _tag(current, [], None)}
        path = path_to(current.configuration.public, part)
        return {"outcome": outcome, **self._show(current, path)}

    def _require_match(self, terms: Terms, path: list[str]) -> None:
        current = self._agent.current
        _, node = locate(current.configuration.public, path)
        if terms.if_match is None:
            return
        tags = {"*", _tag(current, [], None)}
        if isinstance(node, dict) or len(path) == 1:
            tags.add(_tag(current, path, node))
        if tags.isdisjoint(terms.if_match):
            raise StaleError(
                f"It has changed since you read it; revision {current.revision} is in force."
                " Read it again, and repeat your change."
            )

    def _show(self, current: Current, path: list[str]) -> Json:
        location, node = locate(current.configuration.public, path)
        tag = _tag(current, path, node)
        match location:
            case ("wireguard", int(index)):
                node = _shown_tunnel(node, self._live_tunnels(current)[index])
            case ("wireguard", int(index), "peers", int(place)):
                tunnel = current.configuration.document.wireguard[index]
                node = node | {"state": self._peer_states(tunnel, [tunnel.peers[place]])[0]}
        return {"value": node, "tag": tag}

    def _peer_states(self, tunnel: Tunnel, peers: list[Peer]) -> list[Any]:
        return read_states(self._probe, self._agent.subsystems.dataplane.endpoints, tunnel, peers)

    def _live_tunnels(self, current: Current) -> list[TunnelState]:
        live = {}
        with suppress(DataplaneError):
            live = self._probe.request("status")
        return self._tunnel_states(current, live)

    def _tunnel(self, name: str) -> tuple[Tunnel, list[Json]]:
        """With its peers as they are shown."""
        configuration = self._agent.current.configuration
        (_, index), entry = locate(configuration.public, ["wireguard", name])
        return configuration.document.wireguard[int(index)], entry["peers"]

    def _tunnel_states(self, current: Current, live: Json) -> list[TunnelState]:
        counters = {tunnel["name"]: tunnel for tunnel in live.get("tunnels", [])}
        up: dict[str, int] = {}
        with suppress(DataplaneError):
            up = self._probe.request("peers.count")["up"] if counters else {}
        return [
            TunnelState.model_validate(
                counters.get(t.name, {})
                | {"name": t.name, "public_key": _public_key(t)}
                | {"peers": len(t.peers), "peers_up": up.get(t.name, 0)}
                | {"mtu": t.mtu or self._agent.subsystems.dataplane.mtus.get(t.name, t.largest_mtu)}
                | {"mtu_is_automatic": t.mtu is None}
            )
            for t in current.configuration.document.wireguard
        ]
