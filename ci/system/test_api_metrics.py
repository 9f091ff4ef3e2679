"""/metrics, as Prometheus reads it."""

import re

import pytest
from api_checks import client_with_role, peer_named, problem

from lab import build
from lab.addresses import HOST
from lab.api import peers_path
from lab.namespace import run
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    return plan.add_stock_peer()


def samples_of(gateway):
    lines = gateway.api.request("GET", "/metrics").text.split("\n")[:-1]
    pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    samples = {series: float(value) for series, value in pairs}
    assert len(samples) == len(pairs)
    return samples


def values_of(label, samples):
    return set(re.findall(f'{label}="([^"]*)"', "\n".join(samples)))


def test_promtool_finds_nothing(site, gateway):
    gateway.api.call("POST", peers_path(site.tunnel.name), peer_named('a "b" \\n {東京}, 5%d'))
    response = gateway.api.request("GET", "/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    result = run(build.BUILD / "tools/promtool", "check", "metrics", stdin=response.text)
    assert result.stdout + result.stderr == ""


def test_names_and_labels_are_those_of_the_contract(site, gateway):
    samples = samples_of(gateway)
    assert all(series.startswith("penstock_") for series in samples)
    assert values_of("stage", samples) == {"rx", "classify", "crypto", "tx"}
    assert values_of("port", samples) == {"lan", "wan"}
    assert values_of("tunnel", samples) == {site.tunnel.name}
    assert values_of("queue", samples)
    table = run(gateway.dataplane, "--drop-reasons").stdout
    assert values_of("reason", samples) == set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE))
    assert samples['penstock_drops_total{reason="bad_ip_checksum"}'] == 0


def test_traffic_and_drops_are_counted(site, gateway, stock):
    reach(site.host, stock.host[4])
    with gateway.dropping("no_route"), site.host.udp(HOST[4]) as sender:
        sender.sendto(b"lost", ("10.200.0.1", 7))
    wait_for(lambda: samples_of(gateway)['penstock_drops_total{reason="no_route"}'], "the drop")
    samples, peer = samples_of(gateway), f'{{tunnel="{site.tunnel.name}",peer="peer 2"}}'
    assert samples[f"penstock_peer_up{peer}"] == samples["penstock_healthy"] == 1
    assert samples[f"penstock_peer_receive_bytes_total{peer}"] > 0
    assert samples[f"penstock_peer_last_handshake_timestamp_seconds{peer}"] > 0


def test_an_admin_caps_the_peers_and_the_first_stay(site, gateway):
    api, before = gateway.api, samples_of(gateway)
    count = len(api.get(peers_path(site.tunnel.name))["items"])
    assert sum(series.startswith("penstock_peer_up{") for series in before) == count
    assert before["penstock_metrics_omitted_peers"] == 0

    document = api.get("config")
    capped = document | {"metrics": {"max_peers": 2}}
    problem(client_with_role(gateway, "operator").request("PUT", "config", capped), 403)
    problem(api.request("PUT", "config", document | {"metrics": {"max_peers": -1}}), 422)
    outcome = api.call("PUT", "config", capped)
    plan, samples = outcome["plan"], samples_of(gateway)
    api.call("PUT", "config", document)
    assert [change["kind"] for change in plan["changes"]] == ["metrics"]
    assert not (plan["restarts_dataplane"] or plan["interrupts"] or outcome["pending"])
    assert values_of("peer", samples) == {"peer 2", "peer 3"}
    assert samples["penstock_metrics_omitted_peers"] == count - 2
    assert sum(n for s, n in samples.items() if s.startswith("penstock_tunnel_peers{")) == count
