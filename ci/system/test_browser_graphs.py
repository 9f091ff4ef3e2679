"""Graphs across restarts and renames, Pause, the measured capacity, and choosing a mode."""

import json
import re
import signal

import pytest
from browsing import axe_violations, finish, keep_picture, log_in, new_page, press
from playwright.sync_api import expect

from lab import build
from lab.api import peers_path
from lab.load import flooding
from lab.namespace import run
from lab.process import favoured
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

# The runs of columns in which the graph has a coloured line, each as the height of its peak, to 1.
DRAWN = """canvas => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const spread = rgb => Math.max(...rgb) - Math.min(...rgb);
    const isLine = at => data[at + 3] > 60 && spread(data.subarray(at, at + 3)) > 60;
    const runs = [];
    for (let x = 0, last = -2; x < width; x++) {
        let y = 0;
        while (y < height && !isLine(4 * (y * width + x))) y++;
        if (y === height) continue;
        if (x > last + 1) runs.push(0);
        runs.push(Math.max(runs.pop(), 1 - y / height));
        last = x;
    }
    return runs;
}"""


@pytest.fixture(scope="module")
def site(plan):
    plan.add_stock_peer()
    plan.add_peer()
    plan.add_peer()
    plan.add_stock_ipsec(name="cloud")
    plan.start()
    return plan


def drawn(graph):
    return graph.locator("canvas").evaluate(DRAWN)


def traffic(gateway, tunnel, **peer):
    return gateway.api.get(f"telemetry/traffic/{tunnel}", **peer)["points"]


def history(gateway):
    stream = gateway.api.request("GET", "telemetry/stream?seconds=0").text
    return json.loads(stream.partition("data: ")[2])


def test_graphs_have_a_past_that_outlasts_restarts_and_renames(site, gateway, page):
    tunnel, (far,), cloud = site.tunnel.name, site.stock_peers, gateway.ipsec[0]
    pages = {
        "a peer": f"/tunnels/{tunnel}/peer?name=branch",
        "a WireGuard tunnel": f"/tunnels/{tunnel}",
        "an IPsec tunnel": "/ipsec/cloud",
    }

    def has_burst(**subject):
        return any(min(p["rx_bits"], p["tx_bits"]) > 10_000 for p in traffic(gateway, **subject))

    def pings_show():
        for target in far.host[4], cloud.host[4]:
            site.host.run("ping", "-fc50", "-s1200", "-w2", target, check=False)
        return has_burst(tunnel=tunnel, peer="peer 2") and has_burst(tunnel="cloud")

    wait_for(pings_show, "the pings to be in the history")
    gateway.api.call("PATCH", peers_path(tunnel, "peer 2"), {"name": "branch"})
    assert not any(
        p["rx_bits"] or p["tx_bits"] for p in traffic(gateway, tunnel=tunnel, peer="peer 3")
    )
    for unknown in "lan", f"{tunnel}?peer=peer+2":
        assert gateway.api.request("GET", f"telemetry/traffic/{unknown}").status_code == 404

    page.goto("/pipeline?minutes=5")
    packets = page.get_by_role("region", name="Packets")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    for stop in signal.SIGKILL, signal.SIGTERM:
        before = history(gateway)
        assert not (gateway.state_dir / "graphs").exists()  # the disk is spared until a clean stop
        gateway.stop(stop)
        gateway.start_stored()
        latest = gateway.api.get("telemetry/sample")["point"]
        assert latest["unbroken_since"] > before[-1]["time"]
        # The very latest may not have been written when the kill came.
        assert [point for point in before[:-1] if point not in history(gateway)] == []
    assert (gateway.state_dir / "graphs").stat().st_mode & 0o777 == 0o600
    expect(packets).to_contain_text(
        re.compile(r"No data from [\d:]+ to [\d:]+, and \d+ earlier gap")
    )
    wait_for(lambda: len(drawn(packets)) > 1, "the open page's line to be broken")
    keep_picture(page, "graphs after restarts")
    assert axe_violations(page) == []

    for subject, path in pages.items():
        page.goto(path)
        graph = page.get_by_role("region", name="Traffic")
        expect(graph).to_contain_text("No data from")
        wait_for(lambda: max(drawn(graph), default=0) > 0.5, "the pings to be drawn")  # noqa: B023
        keep_picture(page, f"history of {subject}")
        assert axe_violations(page) == []
    reach(site.host, far.host[4])


def test_pause_keeps_the_advice_and_capacity_follows_the_traffic(site, gateway, page):
    def estimate():
        page.goto("/hardware")
        panel = page.get_by_role("region", name="Capacity")
        press(panel, "Estimate")
        return panel.get_by_role("status")

    def plan(*options):
        return run(build.PENSTOCK, "plan", "--state-dir", gateway.state_dir, *options).stdout

    expect(estimate()).to_contain_text("7.2 µs a packet, assumed")
    assert "7,200 ns a packet, assumed" in plan()
    assert json.loads(plan("--json"))["mpps"] < 1000 / 7200

    peer = site.script(site.tunnel.peers[-1])
    peer.connect()
    page.goto("/pipeline")
    verdict, stages = page.locator(".verdict"), page.get_by_role("region", name="Stage ")

    def is_measured():
        return gateway.api.get("capacity")["driver"]["source"] == "measured"

    def is_paused_at_the_limit():
        press(page, "Pause")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        if stages.get_by_text("Limit", exact=True).count() and verdict.count():
            return True
        press(page, "Resume")
        return False

    with flooding(site.host, peer.host[4], 1420, float("inf")):
        with favoured(gateway.expected_pid):  # a trickle is not measured
            wait_for(is_measured, "a figure")
        wait_for(is_paused_at_the_limit, "the limit to show")
    advice = verdict.inner_text()
    wait_for(lambda: not gateway.api.get("telemetry/sample")["verdict"]["stage"], "the limit to go")
    assert verdict.inner_text() == advice and "Paused at" in advice and "Not live" not in advice
    expect(stages.get_by_text("Limit", exact=True)).to_be_visible()
    keep_picture(page, "paused at the limit")
    assert axe_violations(page) == []
    press(page, "Resume")
    expect(stages.get_by_text("Limit", exact=True)).to_have_count(0)

    expect(estimate()).to_contain_text(re.compile(r"a packet, measured \d+ \w+ ago"))
    assert "ns a packet, measured" in plan()
    answer = json.loads(plan("--json"))
    assert answer["driver"]["measured_size"] == pytest.approx(1420, abs=20)
    assert answer["mpps"] < 1000 / answer["driver"]["ns"]
    keep_picture(page, "measured capacity")
    assert axe_violations(page) == []


def test_choosing_a_mode_explains_it_and_plans_its_cores(gateway, browser, page):
    plans = {plan["mode"]: plan for plan in gateway.api.get("dataplane/plans")}
    sent = []
    page.on("request", lambda r: r.method == "PATCH" and sent.append(r.post_data_json))
    page.goto("/hardware")
    card = page.get_by_role("region", name="Cores", exact=True)
    expect(card.get_by_role("radio", name="single")).to_be_checked()
    for mode, words in {"auto": "chooses", "pipeline": "in order", "rss": "many tunnels"}.items():
        radio = card.get_by_role("radio", name=mode)
        expect(radio).to_have_accessible_description(re.compile(words))
        radio.check()
        expect(card.get_by_role("status")).to_contain_text(plans[mode]["summary"])
        cores = sorted({thread["core"] for thread in plans[mode]["threads"]})
        expect(card.get_by_role("button", pressed=True)).to_contain_text(
            [f"Core {n}" for n in cores]
        )
        expect(card.get_by_role("button", pressed=True)).to_have_count(len(cores))
    keep_picture(page, "choosing a mode")
    assert axe_violations(page) == [] and sent == []

    # Somebody else pins the stages, which only `pipeline` allows.
    stage_cores = dict.fromkeys(["rx", "classify", "tx", "crypto"], cores[0])
    gateway.api.call("PATCH", "dataplane", {"mode": "pipeline", "stage_cores": stage_cores})
    press(card, "Review")
    finish(page, "Apply and restart")
    expect(card.get_by_role("status")).to_contain_text(
        f"Running {plans['rss']['summary']}, as the gateway"
    )
    assert sent == [{"mode": "rss", "stage_cores": None}] * 2  # the plan, and the change
    gateway.wait_until_healthy()
    assert gateway.api.status()["threads"] == plans["rss"]["threads"]

    with new_page(browser) as watching:
        log_in(watching, gateway, "viewer")
        watching.goto("/hardware")
        expect(watching.get_by_role("radio", name="rss")).to_be_checked()
        expect(watching.get_by_role("radio", name="single")).to_be_disabled()
