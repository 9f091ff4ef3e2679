"""What counts as a problem, and what does not."""

import re
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from pki import certificate_fields, issue
from test_verdict import SERIAL, rates_of

from penstock.agent.services.health import HealthService
from penstock.config.load import validate
from penstock.config.model import Peer
from penstock.dataplane.client import DataplaneClient
from penstock.health.checks.certificates import expiring_certificates
from penstock.health.checks.drops import SustainedDrops
from penstock.health.checks.ipsec import down_ipsec_tunnels
from penstock.health.checks.saturation import saturation
from penstock.ipsec.ike import failures
from penstock.state import StateDirectory
from penstock.telemetry.drop_rules import RULES
from penstock.telemetry.limit import find_limit
from penstock.telemetry.verdict import judge

DROPS_MANUAL = Path(__file__).parents[2] / "docs/drops.md"


def drops_found(data, each_second, seconds=70, received=0, **sampled):
    """The findings after each second. `each_second` gives that second's drops."""
    document, check, totals, found = validate(data), SustainedDrops(), Counter(), []
    (tunnel,) = document.wireguard
    peer = tunnel.peers[0]
    sample = {"time_ms": 2e12, "tunnel": tunnel.name, "public_key": peer.public_key}
    sample |= {"protocol": 1, "source": "10.9.9.9", "destination": "10.1.0.2"} | sampled
    reasons = [
        {"name": name, "explanation": "It is so.", "is_sampled": True, "samples": [sample]}
        for name in RULES
    ]
    for second in range(seconds):
        totals.update(each_second(second))
        reading = {
            "drops": {name: totals[name] for name in RULES},
            "packets": {"received": totals.total() + second * received},
        }
        facts = SimpleNamespace(
            clock=second,
            time=datetime.now(UTC),
            document=document,
            reading=reading,
            request=lambda _: {"reasons": reasons},
            peer_named=lambda *_: peer,
        )
        found.append(list(check(facts)))
    return found


def test_every_rule_is_for_a_reason_that_exists():
    assert RULES.keys() <= set(re.findall(r"^\| `(\w+)`", DROPS_MANUAL.read_text(), re.MULTILINE))


@pytest.mark.parametrize("interval", [1, 5, 15])
def test_a_slow_ping_that_is_all_dropped_is_critical_even_amid_noise(data, interval):
    def each_second(second):
        return {"source_not_allowed": second % interval == 0, "other_mac": 5000}

    for (finding,) in drops_found(data, each_second, 200)[80:]:
        assert (finding.subject, finding.severity) == ("source_not_allowed", "critical")
    assert "It is so." in finding.sentence and "10.9.9.9" in finding.sentence
    assert (finding.link, finding.tunnels) == ("/drops?reason=source_not_allowed", ("wg0",))


def test_a_trickle_on_a_busy_gateway_is_a_warning(data):
    (finding,) = drops_found(data, lambda _: {"no_route": 1}, received=10**6)[-1]
    assert finding.severity == "warning"


@pytest.mark.parametrize(
    ("drops", "received"),
    [
        ({"other_mac": 10**5, "outside_refused": 10**4, "unknown_ethertype": 3}, 0),
        ({"unknown_vlan": 10**5, "second_vlan_tag": 10**4}, 10),
        ({"bad_message": 20, "bad_mac1": 5, "unknown_spi": 5, "unknown_peer": 1}, 0),
        ({"too_big": 10, "ttl_expired": 10, "replayed": 1, "overload": 5}, 10**4),
    ],
    ids=["other stations", "stray tags", "scans", "routine"],
)
def test_noise_is_no_problem(data, drops, received):
    assert not any(drops_found(data, lambda _: drops, received=received))


def test_a_burst_is_none_and_what_has_stopped_is_soon_over(data):
    assert not any(drops_found(data, lambda second: {"no_route": 10**6 * (second in (3, 4))}))
    found = drops_found(data, lambda second: {"no_route": second < 20 or second == 40})
    assert found[19] and not any(found[26:])


def test_a_flood_is_a_warning_that_blames_no_tunnel(data):
    (finding,) = drops_found(data, lambda _: {"bad_mac1": 50_000})[-1]
    assert (finding.kind.name, finding.severity, finding.tunnels) == ("flood", "warning", ())


@pytest.mark.parametrize(("prefix", "is_problem"), [("10.2.0.9/32", False), ("10.2.0.0/24", True)])
def test_packets_for_an_absent_laptop_are_no_problem_and_for_a_branch_are(
    data, tunnel, prefix, is_problem
):
    key = tunnel["peers"][0]["public_key"]
    tunnel["peers"] = [Peer(name="p", public_key=key, allowed_ips=[prefix]).model_dump(mode="json")]
    assert any(drops_found(data, lambda _: {"no_endpoint": 1})) == is_problem


@pytest.mark.parametrize(("subnet", "is_problem"), [("10.77.0.9/32", 0), ("10.77.0.0/24", 1)])
def test_the_same_holds_for_ipsec(data, cloud, subnet, is_problem):
    cloud |= {"remote": None, "remote_id": "far", "remote_subnets": [subnet]}
    found = drops_found(data, lambda _: {"ipsec_down": 1}, tunnel="cloud", public_key=None)
    assert len(found[-1]) == is_problem


def certificates_found(data, days_later, self_signed=None):
    time = datetime.now(UTC) + timedelta(days=days_later)
    facts = SimpleNamespace(time=time, document=validate(data), self_signed=self_signed)
    return [(f.id, f.severity) for f in expiring_certificates(facts)]


def test_certificates_near_and_past_expiry(data, cloud):
    cloud |= certificate_fields()  # for one day
    https = issue("CN=Penstock").pem
    names = "https", "cloud:own", "cloud:ca"
    assert certificates_found(data, -30, https) == []
    assert certificates_found(data, -28, https) == [
        (f"certificate_expiring:{name}", "warning") for name in names
    ]
    assert certificates_found(data, 2, https) == [
        (f"certificate_expired:{name}", "critical") for name in names
    ]
    cloud["enabled"] = False
    assert certificates_found(data, 2, "damaged") == []


@pytest.mark.parametrize(
    ("fields", "is_problem"),
    [
        ({}, True),
        ({"enabled": False}, False),
        ({"remote": None, "remote_id": "branch"}, True),
        ({"remote": None, "remote_id": "laptop", "remote_subnets": ["10.77.0.9/32"]}, False),
    ],
)
def test_which_ipsec_tunnels_should_be_up(data, cloud, fields, is_problem):
    cloud |= fields
    facts = SimpleNamespace(
        document=validate(data),
        reading={"ipsec_down": ["cloud"]},
        why_ipsec_is_down=lambda _: failures.WAITING,
    )
    assert [f.link for f in down_ipsec_tunnels(facts)] == ["/ipsec/cloud"] * is_problem


def test_an_ipsec_tunnels_remedy_names_a_field_as_its_page_does(data, cloud):
    facts = SimpleNamespace(
        document=validate(data),
        reading={"ipsec_down": ["cloud"]},
        why_ipsec_is_down=lambda _: failures.Failure("wrong_identity", "Set `remote_id` to 'a`'."),
    )
    (finding,) = down_ipsec_tunnels(facts)
    assert finding.remedy == "Set “The far side's identity” to 'a`'."


@pytest.mark.parametrize(("overload", "severity"), [(0, "warning"), (10**5, "critical")])
def test_saturation_names_the_stage_and_the_remedy(overload, severity):
    rates = rates_of([SERIAL | {"crypto": 0.74}], overload=overload)
    limit = find_limit(rates, "single", has_linux_port=False)
    (finding,) = saturation(SimpleNamespace(limit=limit))
    assert (finding.subject, finding.severity) == ("crypto", severity)
    assert finding.remedy.startswith("One core runs every stage")


def test_the_verdict_is_calm_only_while_no_traffic_fails():
    def level(*health, **drops):
        items = [SimpleNamespace(kind="any", severity=s, affects_traffic=a) for s, a in health]
        return judge(
            rates_of([SERIAL], **drops), "single", has_linux_port=False, health=items
        ).level

    assert level(("critical", False), other_mac=9e5) == "calm"
    assert level(no_route=1e6) == level(("warning", True)) == "busy"
    assert level(("critical", True)) == "limited"


def test_a_dataplane_that_is_replaced_between_two_readings_is_not_yet_believed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(DataplaneClient, "request", lambda *_, **__: {"revision": 1})
    agent = Mock(fault=None, launches=1, **{"subsystems.dataplane.placement": None})
    agent.jobs.closed = threading.Event()
    agent.jobs.closed.set()
    gather = HealthService(agent, StateDirectory(tmp_path), lambda: None)._gather
    assert gather()
    agent.launches += 1
    assert not gather() and gather().is_starting
