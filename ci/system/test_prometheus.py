"""The shipped scrape config, rules and dashboards, against a gateway that carries traffic.

A bond needs NICs, so api/tests/test_trunk_views.py checks the names of its series.
"""

import json
import math
import re
import shutil
import time
from dataclasses import dataclass
from string import Template

import pytest
import yaml
from monitoring_servers import FILES, PROMTOOL, Grafana, Prometheus

from lab import addresses
from lab.flow import Flow
from lab.namespace import run
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("pipeline")  # the mode that has every queue

RULES = yaml.safe_load((FILES / "penstock-alerts.yml").read_text())["groups"][0]["rules"]
RULE_TESTS = FILES.parent / "tests/alerts.yml"
MANUAL = FILES.parents[1] / "docs/monitoring.md"
PROMISED = FILES.parents[1] / "api/tests/samples/metrics.txt"
ROUNDS = 200
SIZE, ENCRYPTED_SIZE = 1024, 1024 + 32
PACKETS_PER_ROUND = {"sent": 2, "received": 1}  # unequal, to tell the directions apart


@dataclass(frozen=True)
class Span:
    """From a scrape before the traffic to one after it."""

    end: float
    seconds: float
    instance: str

    def fill_in(self, query):
        """As Grafana would. An unknown variable fails."""
        window = f"{round(1000 * self.seconds) + 2}ms"  # just holds both scrapes
        windows = dict.fromkeys(("__rate_interval", "__range"), window)
        return Template(query).substitute(windows, gateway=self.instance, tunnel=".*", peer=".*")


@pytest.fixture(scope="module", autouse=True)
def stranded(plan):
    """A peer that is down, as nothing leads to its endpoint."""
    plan.gateway.listen = ("0.0.0.0", 8443)
    routes = plan.gateway.document["routes"]
    routes[:] = [route for route in routes if route["to"] != addresses.EVERYWHERE[6]]
    peer = plan.add_peer()
    peer.endpoint = addresses.endpoint(addresses.remote(peer.number)[6], addresses.LISTEN_PORT)
    return peer


@pytest.fixture(scope="module", autouse=True)
def ipsec_down(plan):
    """An IPsec tunnel that nobody answers, beside one that is disabled."""
    plan.add_ipsec(enabled=False)
    return plan.add_ipsec()


@pytest.fixture(scope="module", autouse=True)
def tagged_port(plan):
    plan.gateway.document["ports"].append(
        {"name": "guests", "zone": "inside", "device": "linux:eth-lan", "vlan": 20}
    )


@pytest.fixture(scope="module")
def prometheus(site, tmp_path_factory):
    return Prometheus(site.gateway, tmp_path_factory.mktemp("prometheus"))


@pytest.fixture(scope="module")
def span(site, spare_peers, prometheus, ipsec_down):
    peer = site.script(spare_peers.pop())
    start = prometheus.scrape_after(0)
    peer.connect()
    flow = Flow(site.host, peer)
    payload = flow.filler(SIZE)
    for _ in range(ROUNDS):
        for _ in range(PACKETS_PER_ROUND["received"]):
            flow.send_in(payload)
            assert flow.next_in() == payload
        for _ in range(PACKETS_PER_ROUND["sent"]):
            flow.send_out(payload)
            assert flow.next_out() == payload
    with site.gateway.dropping("no_route", or_more=True):
        flow.socket.sendto(b"lost", ("10.200.0.1", 7))
    with site.gateway.dropping("ipsec_down", or_more=True):
        flow.socket.sendto(b"lost", (ipsec_down.host[4], 7))
    wait_for(lambda: "is down." in " ".join(site.gateway.api.status()["warnings"]), "an item")
    # The first could share the reading of an earlier one that timed out.
    end = prometheus.scrape_after(prometheus.scrape_after(time.time()))
    return Span(end + 0.001, end - start, prometheus.instance)


def check_dashboards(boards, server, span):
    results = {
        (panel["title"], target.get("legendFormat"), board["uid"]): server.values(
            span.fill_in(target["expr"]), span.end
        )
        for board in boards
        for panel in board["panels"]
        for target in panel.get("targets", [])  # a row has none
    }
    empty = [
        title for (title, *_), values in results.items() if not any(map(math.isfinite, values))
    ]
    assert [title for title in empty if not title.startswith("Bond members")] == []
    assert results["IPsec tunnels down", None, "penstock-overview"] == [1]
    for way in ("Received", "Sent"):
        assert results[f"{way} over IPsec", "{{tunnel}}", "penstock-overview"] == [0, 0]
    for way, by_peer in (("sent", "Sent to peers"), ("received", "Received from peers")):
        bits = 8 * ENCRYPTED_SIZE * ROUNDS * PACKETS_PER_ROUND[way]
        # The handshake and a keepalive come on top.
        expected = pytest.approx(bits / span.seconds, rel=0.01)
        assert results["Throughput", way, "penstock-overview"] == [expected]
        assert max(results[by_peer, "{{peer}} ({{tunnel}})", "penstock-peers"]) == expected


def shipped_dashboards():
    return [json.loads(path.read_text()) for path in FILES.glob("*.json")]


def test_every_panel_has_data_and_the_throughput_is_what_was_sent(prometheus, span):
    check_dashboards(shipped_dashboards(), prometheus, span)


@pytest.mark.skipif(not shutil.which("grafana"), reason="there is no `grafana` on PATH")
def test_the_same_through_grafana(site, span, tmp_path):
    grafana = Grafana(shutil.which("grafana"), site.box, tmp_path)
    check_dashboards([grafana.dashboard(b["uid"]) for b in shipped_dashboards()], grafana, span)


def test_every_dashboard_has_a_choice_of_gateway(site, prometheus, span):
    expected = {"gateway": {prometheus.instance}, "tunnel": {site.tunnel.name}}
    for board in shipped_dashboards():
        variables = {variable["name"]: variable for variable in board["templating"]["list"]}
        assert variables["datasource"]["type"] == "datasource"
        for name in {"gateway"} | (variables.keys() & {"tunnel"}):
            call = re.fullmatch(r"label_values\((.*), (\w+)\)", variables[name]["query"])
            found = prometheus.query(span.fill_in(call[1]), time=span.end)
            assert {series["metric"][call[2]] for series in found} == expected[name]


def test_every_alert_is_evaluated_and_reads_series_that_exist(
    prometheus, span, stranded, ipsec_down
):
    def healthy_rules():
        rules = prometheus.api.get("rules")["data"]["groups"][0]["rules"]
        return [rule["name"] for rule in rules if rule["health"] == "ok"]

    wait_for(lambda: healthy_rules() == [rule["alert"] for rule in RULES], "every rule to be run")
    results = {rule["alert"]: prometheus.query(rule["expr"], time=span.end) for rule in RULES}
    down = [series["metric"]["peer"] for series in results["PenstockPeerDown"]]
    assert down == [stranded.document()["name"]]
    assert [s["metric"]["tunnel"] for s in results["PenstockIpsecDown"]] == [ipsec_down.name]
    for rule in RULES:
        for selector in re.findall(r"(?:penstock_\w+|\bup)(?:{.*?})?", rule["expr"]):
            assert prometheus.query(selector, time=span.end) or "_bond_" in selector, selector
        for reasons in re.findall(r'reason[=!]~"(.*?)"', rule["expr"]):
            named = prometheus.query(f'penstock_drops_total{{reason=~"{reasons}"}}', time=span.end)
            assert len(named) == len(reasons.split("|"))


@pytest.mark.usefixtures("mode")
def test_every_alert_passes_its_rule_test():
    assert "SUCCESS" in run(PROMTOOL, "test", "rules", RULE_TESTS).stdout
    tests = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    fired = {c["alertname"] for test in tests for c in test["alert_rule_test"] if c["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES}


def test_the_released_metrics_labels_and_drop_reasons_are_there(gateway):
    text = gateway.api.request("GET", "/metrics").text
    current = set(re.findall(r"^# TYPE (\w+ \w+)", text, re.MULTILINE))
    for name, labels in re.findall(r"^(\w+){(.*)} ", text, re.MULTILINE):
        current |= {f"{name} {{{label}}}" for label in re.findall(r'(\w+)="', labels)}
    current |= set(re.findall(r'^penstock_drops_total{reason="\w+"}', text, re.MULTILINE))
    promised = set(PROMISED.read_text().splitlines())
    assert sorted(promised - current) == [], "Dashboards and alerts may rely on these."


def test_the_manual_has_every_metric_and_alert(gateway):
    text, manual = gateway.api.request("GET", "/metrics").text, MANUAL.read_text()
    rows = []
    for name, meaning in re.findall(r"^# HELP penstock_(\w+) (.*)", text, re.MULTILINE):
        sample = re.search(rf"^penstock_{name}(?:_bucket)?({{.*}})? ", text, re.MULTILINE)
        labels = re.findall(r'(\w+)="', sample[1] or "") if sample else []
        rows.append(f"| `{name}` | {', '.join(f'`{label}`' for label in labels)} | {meaning} |")
    table = "\n".join(["| Metric | Labels | Meaning |", "|---|---|---|", *rows])
    is_fresh = f"\n{table}\n\n" in manual
    assert is_fresh, f"docs/monitoring.md should have:\n{table}\n"
    assert re.findall(r"^\| `(Penstock\w+)`", manual, re.MULTILINE) == [r["alert"] for r in RULES]
