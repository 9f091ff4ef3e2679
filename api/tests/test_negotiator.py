"""How much of charon a change touches. The system tests run the real one."""

from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest

from penstock.config.load import validate
from penstock.ipsec import negotiator, tunnel
from penstock.state import StateDirectory
from penstock.supervision.stop import Stop

NAMES = [f"t{number}" for number in range(8)]


class Rig:
    """A negotiator with tunnels to 198.51.100.0 and up, and no route there."""

    def __init__(self, tmp_path, monkeypatch):
        self.numbers = {name: number for number, name in enumerate(NAMES)}
        self.walked, self.session = [], MagicMock()
        self.session.connections.return_value = set()
        self.session.sas_by_connection.return_value = {}
        self.session.sas.return_value = []
        load = tunnel.IkeTunnel.load

        def noted_load(each, *arguments):
            self.walked.append(each.entry.name)
            load(each, *arguments)

        charon = MagicMock()
        charon.find.return_value.salt = "salt"
        monkeypatch.setattr(tunnel.IkeTunnel, "load", noted_load)
        monkeypatch.setattr(negotiator, "Charon", charon)
        monkeypatch.setattr(negotiator, "session_at", lambda *_: nullcontext(self.session))
        monkeypatch.setattr(negotiator.configure, "ipsec_numbers", lambda _: self.numbers)
        resolver = MagicMock(take_answers=dict)
        self.ike = negotiator.Negotiator(StateDirectory(tmp_path), MagicMock(), resolver, Stop())

    def follow(self, data):
        """Returns the tunnels that were looked over, and those that charon was given."""
        self.walked.clear()
        self.session.load.reset_mock()
        self.ike.follow(self.ike.amend(validate(data)))
        loaded = [call.args[0].partition("_")[0] for call in self.session.load.call_args_list]
        return sorted(self.walked), sorted(loaded)


@pytest.fixture
def rig(tmp_path, monkeypatch, data):
    data["routes"] = []
    data["ipsec"] = [
        {"name": name, "remote": f"198.51.100.{number}", "psk": "a secret text"}
        | {"local_subnets": ["10.1.0.0/24"], "remote_subnets": [f"10.30.{number}.0/24"]}
        for number, name in enumerate(NAMES)
    ]
    rig = Rig(tmp_path, monkeypatch)
    assert rig.follow(data) == (NAMES, [])
    return rig


def test_a_route_concerns_only_the_tunnels_whose_far_ends_it_holds(rig, data):
    data["routes"].append({"to": "203.0.113.0/24", "via": "192.0.2.254"})
    assert rig.follow(data) == ([], [])
    data["routes"].append({"to": "198.51.100.2/31", "via": "192.0.2.254"})
    assert rig.follow(data) == (["t2", "t3"], ["t2", "t3"])
    assert rig.ike.why_down("t2").reason == "connecting"
    data["routes"].pop()
    assert rig.follow(data) == (["t2", "t3"], [])
    assert rig.ike.why_down("t2").reason == "no_route"


def test_a_peer_concerns_none(rig, data):
    data["wireguard"][0]["peers"].pop()
    assert rig.follow(data) == ([], [])


def test_after_a_change_that_failed_a_renumbered_tunnel_is_loaded_again(rig, data):
    data["routes"].append({"to": "0.0.0.0/0", "via": "192.0.2.254"})
    assert rig.follow(data) == (NAMES, NAMES)
    rig.ike.amend(validate(data | {"ipsec": data["ipsec"][1:]}))
    rig.numbers["t0"] = 99
    assert rig.follow(data)[1] == ["t0"]
