"""A change of one peer does work for that peer alone."""

from unittest.mock import Mock

from test_revisions import key

from penstock.config.model import Document, Peer, Tunnel
from penstock.config.prefixes.peers import peer_index
from penstock.dataplane import claims, configure
from penstock.dataplane.endpoint_journal import EndpointJournal, Learned
from penstock.dataplane.endpoints import Endpoints
from penstock.dataplane.learned_endpoints import LearnedEndpoints
from penstock.dataplane.peer_changes import from_known


def peer(number, host):
    fields = {"name": f"p{number}", "public_key": key(number), "endpoint": f"{host}.example:1"}
    return Peer.model_validate(fields)


def test_the_others_are_not_looked_at_and_keep_their_names_and_endpoints(tmp_path, monkeypatch):
    peers = [peer(number, f"h{number}") for number in range(1, 100)]
    learned_at = {
        ("wg0", p.public_key): Learned(str(p.endpoint), "192.0.2.9", 1, "192.0.2.1") for p in peers
    }
    EndpointJournal(path := tmp_path / "learned").update(learned_at)
    client, resolver = Mock(), Mock()
    endpoints, learned = Endpoints(client, resolver), LearnedEndpoints(path)

    def follow(old, new):
        changes = from_known(old, new)
        with claims.reserving(client, changes):
            configure.set_peers(client, new, changes)
        learned.follow(client, new, changes)
        endpoints.follow(Document(version=1, wireguard=new), changes)

    before = Tunnel(name="wg0", peers=peers)
    after = Tunnel(name="wg0", peers=[*peers[:50], moved := peer(51, "new"), *peers[51:]])
    follow([], [before])
    peer_index(after, peer_index(before))  # as validation does
    resolver.reset_mock()
    touched = set()

    def spy(self, name):
        if name in ("public_key", "enabled", "endpoint"):
            touched.add(object.__getattribute__(self, "name"))
        return object.__getattribute__(self, name)

    with monkeypatch.context() as patch:
        patch.setattr(Peer, "__getattribute__", spy)
        follow([before], [after])
    assert touched == {"p51"}
    resolver.ask.assert_called_once_with("new.example", set())
    assert [p for p in [*peers, moved] if not endpoints.failure_of(p)] == [peers[50]]
    assert learned_at.keys() - EndpointJournal(path).entries.keys() == {("wg0", key(51))}

    follow([after], [])
    assert not EndpointJournal(path).entries and not endpoints.failure_of(moved)
