"""What a change of the document costs the check of peers."""

from types import SimpleNamespace

from penstock.config.load import validate
from penstock.health.checks.peers import DownPeers


def test_a_change_brings_a_survey_forward_only_if_it_outdates_the_list(data):
    document = validate(data)
    (tunnel,) = document.wireguard
    (named,) = tunnel.peers
    other = named.model_copy(update={"name": "other", "public_key": "other", "endpoint": None})
    check, surveys, looked_up = DownPeers(), [], []

    def request(op, public_keys=(), **_):
        if op == "peers.outages":
            surveys.append(op)
            return {"outages": {}}
        states = [{"public_key": key, "down": "no_endpoint"} for key in public_keys]
        return {"peers": states, "strangers": []}

    def why_unresolved(peer):
        looked_up.append(peer.name)
        return "no such name" if peer.public_key == named.public_key else None

    def listed(*peers):
        changed = tunnel.model_construct(name="wg0", peers=list(peers))
        facts = SimpleNamespace(
            document=SimpleNamespace(wireguard=[changed]),
            clock=1,
            unended=(),
            request=request,
            why_name_is_unresolved=why_unresolved,
        )
        return [finding.subject for finding in check(facts)]

    assert listed(named, other) == ["branch"] and len(surveys) == 1
    assert listed(named) == ["branch"] and len(surveys) == 1
    assert listed(named.model_copy(update={"name": "shop"})) == ["shop"] and len(surveys) == 2
    looked_up.clear()
    assert listed(other.model_construct(name="other", public_key="other")) == [] and not looked_up
