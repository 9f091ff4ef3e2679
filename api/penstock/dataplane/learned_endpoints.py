"""Carries what one dataplane has learned of its peers' endpoints over to the next."""

from collections.abc import Sequence
from pathlib import Path

from penstock.config.model import MAX_PEERS, Peer, Tunnel
from penstock.dataplane.client import DataplaneClient
from penstock.dataplane.configure import PEERS_PER_REQUEST, Json
from penstock.dataplane.endpoint_journal import EndpointJournal, Learned, PeerId
from penstock.dataplane.peer_changes import PeerChange, continued
from penstock.revisions.renames import Renames, name_after, renamed_keys


def _configured(peer: Peer) -> str | None:
    return str(peer.endpoint) if peer.endpoint else None


class LearnedEndpoints:
    """Belongs to the agent's thread."""

    def __init__(self, path: Path) -> None:
        self._journal = EndpointJournal(path)
        self._tunnels: dict[str, Tunnel] = {}

    def follow(
        self, client: DataplaneClient, tunnels: Sequence[Tunnel], changes: Sequence[PeerChange]
    ) -> None:
        """After the dataplane has."""
        known, self._tunnels = self._tunnels.keys(), {tunnel.name: tunnel for tunnel in tunnels}
        entries = self._journal.entries
        if not entries:
            return
        kept = continued(self._tunnels, changes)
        outdated = set() if kept and kept == known else {e for e in entries if e[0] not in kept}
        to_restore: dict[str, list[Json]] = {change.tunnel.name: [] for change in changes}
        for change in changes:
            name, before = change.tunnel.name, change.installed
            outdated.update((name, peer.public_key) for peer in change.old or ())
            for peer in change.new:  # a disabled one keeps its endpoint for when it is enabled
                key = peer.public_key
                if not (learned := entries.get((name, key))):
                    continue
                if learned.configured == _configured(peer):
                    outdated.discard((name, key))
                    if key not in before and key in change.active:
                        to_restore[name].append(_restoring(key, learned))
                elif key in before:
                    to_restore[name].append({"public_key": key, "endpoint": None})
        self._journal.update(dict.fromkeys(outdated))
        for name, peers in to_restore.items():
            for first in range(0, len(peers), PEERS_PER_REQUEST):
                some = peers[first : first + PEERS_PER_REQUEST]
                client.request("endpoints.restore", tunnel=name, peers=some)

    def rename(self, renames: Renames) -> None:
        self._tunnels = renamed_keys(self._tunnels, renames)
        entries = self._journal.entries
        names = {name: name_after(name, renames) for name in {name for name, _ in entries}}
        moved = {(new, key): at for (old, key), at in entries.items() if (new := names[old])}
        self._journal.update(dict.fromkeys(entries) | moved)

    def tend(self, client: DataplaneClient, status: Json) -> None:
        if status.get("has_endpoints_to_collect") and self._tunnels:
            self._collect(client)
        self._journal.flush()  # a disk that was full may have room now

    def close(self) -> None:
        self._journal.flush(at_once=True)

    def _collect(self, client: DataplaneClient) -> None:
        for _ in range(0, MAX_PEERS, PEERS_PER_REQUEST):  # peers may never stop moving
            reply = client.request("endpoints.collect")
            news: dict[PeerId, Learned | None] = {}
            for report in reply["peers"]:
                name, key, endpoint = report["tunnel"], report["public_key"], report["endpoint"]
                if (tunnel := self._tunnels.get(name)) and (peer := tunnel.active_peers.get(key)):
                    news[name, key] = endpoint and Learned(_configured(peer), **endpoint)
            self._journal.update(news)
            if not reply["more"]:
                return


def _restoring(public_key: str, learned: Learned) -> Json:
    endpoint = {"address": learned.address, "port": learned.port, "local": learned.local}
    return {"public_key": public_key, "endpoint": endpoint}
