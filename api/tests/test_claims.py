"""What is reserved around a change of peers."""

from test_revisions import key

from penstock.config.model import Tunnel
from penstock.dataplane.claims import reserving
from penstock.dataplane.peer_changes import from_known, from_unknown

ONE, TWO = "10.2.1.0/24", "10.2.2.0/24"


class Recorder(list):
    def request(self, op, *, name, prefixes, add=False, remove=False):
        self.append(("add" if add else "remove" if remove else "set", sorted(prefixes)))


def requests(before, after):
    """Each side is a list of peers, as their allowed IPs and whether they are enabled."""

    def tunnels(peers):
        entries = [
            {"name": f"p{n}", "public_key": key(n + 1), "allowed_ips": ips, "enabled": enabled}
            for n, (ips, enabled) in enumerate(peers)
        ]
        return [Tunnel.model_validate({"name": "wg0", "peers": entries})]

    new = tunnels(after)
    changes = from_known(tunnels(before), new) if before else [from_unknown(new[0], [])]
    with reserving(recorder := Recorder(), changes):
        recorder.append("peers")
    return recorder


def test_a_prefix_is_reserved_before_its_peer_goes_and_until_it_is_back():
    assert requests([([ONE], True)], [([ONE], False)]) == [("add", [ONE]), "peers"]
    assert requests([([ONE], False)], [([ONE], True)]) == ["peers", ("remove", [ONE])]


def test_a_prefix_that_changes_hands_is_reserved_meanwhile():
    moved = requests([([ONE, TWO], True), ([], True)], [([ONE], True), ([TWO], True)])
    assert moved == [("add", [TWO]), "peers", ("remove", [TWO])]


def test_other_changes_reserve_nothing():
    assert requests([([ONE], True), ([TWO], False)], [([], True), ([TWO], False)]) == ["peers"]


def test_an_unknown_state_is_replaced():
    assert requests(None, [([ONE], False)]) == [("add", [ONE]), "peers", ("set", [ONE])]
