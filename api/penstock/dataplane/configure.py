"""Puts a document, or its difference from another, into a dataplane's terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from typing import Any

from penstock.config.blocks import block_text
from penstock.config.model import MAX_PEERS, Document, IpsecConnection, Peer, Tunnel
from penstock.config.values import IPAddress
from penstock.dataplane.client import DataplaneClient
from penstock.dataplane.peer_changes import PeerChange
from penstock.dataplane.record import Record
from penstock.host import sockets, tuntap
from penstock.host.rules import Slot

DATAPLANE_USER = 65530
PEERS_PER_REQUEST = 500  # handshakes wait while a request is handled
PREFIXES_PER_REQUEST = 10_000

Json = dict[str, Any]


def preparing(
    client: DataplaneClient, document: Document, record: Record, fields: Json
) -> AbstractContextManager[None]:
    """DPDK starts while the block runs. `start` is to follow."""
    tables = Slot(record.slot).tables
    return client.requesting(
        "prepare",
        crypto=document.dataplane.crypto,
        idle=document.dataplane.idle,
        inside_table=tables["inside"],
        outside_table=tables["outside"],
        user={"uid": DATAPLANE_USER, "gid": DATAPLANE_USER},
        threads=[asdict(thread) for thread in record.placement.threads],
        devices=[
            device | {"mac": record.links[name].mac}
            for name, device in record.footing["devices"].items()
        ],
        **fields,
    )


def settings_of(tunnel: Tunnel) -> Json:
    return {
        "name": tunnel.name,
        "private_key": tunnel.private_key and tunnel.private_key.get_secret_value(),
        "listen_port": tunnel.listen_port,
        "clamp_mss": tunnel.clamp_mss,
        "claim_routes": tunnel.route_allowed_ips,
        "admit_transit": tunnel.asymmetric_transit,
    }


def listen_ports(client: DataplaneClient) -> dict[str, int]:
    """Of the dataplane's tunnels."""
    return {tunnel["name"]: tunnel["listen_port"] for tunnel in client.request("status")["tunnels"]}


def set_tunnels(
    client: DataplaneClient, tunnels: Sequence[Tunnel], mtus: Mapping[str, int]
) -> None:
    """It may have any of them. Its others keep their UDP ports, which these must not want."""
    ports = listen_ports(client)
    wanted = {tunnel.listen_port for tunnel in tunnels}
    busy = wanted | set(ports.values())
    spare = (port for port in range(65535, 0, -1) if port not in busy)
    for tunnel in tunnels:
        # Tunnels may be trading ports.
        if (port := ports.get(tunnel.name)) != tunnel.listen_port and port in wanted:
            parked: Json = settings_of(tunnel) | {"listen_port": next(spare)}
            client.request("tunnel.set", mtu=mtus[tunnel.name], **parked)
    for tunnel in tunnels:
        with ExitStack() as copies:
            descriptors = []
            if tunnel.name not in ports:
                tun = copies.enter_context(tuntap.create(tunnel.name, is_tunnel=True))
                listener = copies.enter_context(sockets.listen_for_wg(tunnel.name))
                descriptors = [tun.fileno(), listener.fileno()]
            client.request(
                "tunnel.set", descriptors=descriptors, mtu=mtus[tunnel.name], **settings_of(tunnel)
            )


def ipsec_settings_of(tunnel: IpsecConnection) -> Json:
    return {
        "name": tunnel.name,
        "enabled": tunnel.enabled,
        "mtu": tunnel.largest_mtu,
        "fit_mtu": tunnel.mtu is None,
        "clamp_mss": tunnel.clamp_mss,
        "admit_transit": tunnel.asymmetric_transit,
        "local_subnets": [str(subnet) for subnet in tunnel.local_subnets],
        "remote_subnets": [str(subnet) for subnet in tunnel.remote_subnets],
    }


def ipsec_numbers(client: DataplaneClient) -> dict[str, int]:
    """Of the dataplane's IPsec tunnels."""
    return {t["name"]: t["number"] for t in client.request("status").get("ipsec", ())}


def remove_tunnels(
    client: DataplaneClient, *, wireguard: Iterable[str], ipsec: Iterable[str]
) -> None:
    for name in ipsec:
        client.request("ipsec.remove", name=name)
    for name in wireguard:
        client.request("tunnel.remove", name=name)
        sockets.remove_if_stale(sockets.wg_path(name))


def set_ipsec(
    client: DataplaneClient, tunnels: Sequence[IpsecConnection], known: Sequence[IpsecConnection]
) -> None:
    """It has the `known` tunnels as they are described, and may have others."""
    present = ipsec_numbers(client)
    before = {tunnel.name: ipsec_settings_of(tunnel) for tunnel in known}
    for tunnel in tunnels:
        settings = ipsec_settings_of(tunnel)
        if tunnel.name not in present:
            with tuntap.create(tunnel.name, is_tunnel=True) as tun:
                client.request("ipsec.set", descriptors=[tun.fileno()], **settings)
        elif settings != before.get(tunnel.name):
            client.request("ipsec.set", **settings)


def list_peers(client: DataplaneClient, tunnel: str) -> list[str]:
    return list(client.request("peers.list", tunnel=tunnel)["public_keys"])


def set_peers(
    client: DataplaneClient, tunnels: Sequence[Tunnel], changes: Sequence[PeerChange]
) -> None:
    gone = {c.tunnel.name: list(c.installed.keys() - c.active.keys()) for c in changes}
    room = MAX_PEERS - sum(map(len, gone.values()))
    # Otherwise removal comes last, so that a prefix which changes hands is never unclaimed.
    if sum(len(t.peers) for t in tunnels) > room < sum(len(t.active_peers) for t in tunnels):
        _remove_peers(client, gone)
    for change in changes:
        entries = (
            peer_entry(peer) | _endpoint_fields(peer, old)
            for key, peer in change.active.items()
            if (old := change.installed.get(key)) is not peer and not _runs_alike(old, peer)
        )
        send_peers(client, change.tunnel.name, entries)
    _remove_peers(client, gone)


def _runs_alike(old: Peer | None, new: Peer) -> bool:
    """Its name and its file's fields are nothing to the dataplane."""
    if old is None or old.endpoint != new.endpoint:
        return False
    return old == new or peer_entry(old) == peer_entry(new)


def _remove_peers(client: DataplaneClient, keys_by_tunnel: Mapping[str, list[str]]) -> None:
    for tunnel, keys in keys_by_tunnel.items():
        for first in range(0, len(keys), PEERS_PER_REQUEST):
            some = keys[first : first + PEERS_PER_REQUEST]
            client.request("peers.remove", tunnel=tunnel, public_keys=some)
        keys.clear()


def send_peers(client: DataplaneClient, tunnel: str, entries: Iterable[Json]) -> None:
    for batch in _batches(entries):
        client.request("peers.set", tunnel=tunnel, peers=batch)


def _batches(entries: Iterable[Json]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    prefixes = 0
    for entry in entries:
        batch.append(entry)
        prefixes += len(entry["allowed_ips"])
        if len(batch) == PEERS_PER_REQUEST or prefixes >= PREFIXES_PER_REQUEST:
            yield batch
            batch, prefixes = [], 0
    if batch:
        yield batch


def peer_entry(peer: Peer) -> Json:
    """With no endpoint, so the peer keeps the one that it has."""
    entry: Json = {
        "public_key": peer.public_key,
        "allowed_ips": [block_text(block) for block in peer.blocks],
        "persistent_keepalive": peer.persistent_keepalive,
    }
    if peer.preshared_key:
        entry["preshared_key"] = peer.preshared_key.get_secret_value()
    return entry


def endpoint_at(address: IPAddress, port: int) -> Json:
    return {"endpoint": {"address": str(address), "port": port}}


def _endpoint_fields(peer: Peer, old: Peer | None) -> Json:
    """A host name's address follows later, from `Endpoints`."""
    if peer.endpoint and not isinstance(peer.endpoint.host, str):
        return endpoint_at(peer.endpoint.host, peer.endpoint.port)
    return {"reset_endpoint": not peer.endpoint or bool(old and old.endpoint != peer.endpoint)}


def read_peers(
    client: DataplaneClient, tunnel: str, keys: Sequence[str]
) -> tuple[Json, list[Json]]:
    """Their states by key, and the initiators whose keys the tunnel does not know."""
    states: Json = {}
    strangers: list[Json] = []
    for first in range(0, len(keys), PEERS_PER_REQUEST):
        some = keys[first : first + PEERS_PER_REQUEST]
        reply = client.request("peers.get", tunnel=tunnel, public_keys=some)
        states |= {state["public_key"]: state for state in reply["peers"]}
        strangers = reply["strangers"]
    return states, strangers
