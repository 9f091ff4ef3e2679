"""Every page: accessible, small and within the screen. And the live ones under load and in a gap.

With PENSTOCK_SCREENSHOTS set to a folder, each page is also saved there.
"""

import gzip
import json

import pytest
from browsing import (
    DESKTOP,
    PHONE,
    axe_violations,
    keep_picture,
    log_in,
    new_page,
    press,
)
from playwright.sync_api import expect

from lab.api import peers_path
from lab.traffic import iperf_server, reach
from lab.wait import PATIENCE

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("browser")]

WORKERS = 32
PAGES = [
    *("", "pipeline", "tunnels", "new-tunnel", "import", "tunnels/{}", "tunnels/{}/new-peer"),
    *("tunnels/{}/peer?name=peer+2", "network", "hardware", "changes", "changes/2", "diagnostics"),
    *("system", "system/users", "system/tokens", "system/certificate", "system/monitoring"),
    *("system/audit", "system/backup", "drops", "one-arm", "nowhere"),
    *("new-tunnel/ipsec", "ipsec/cloud", "ipsec/cloud/far-side", "ipsec/depot"),
]


@pytest.fixture(scope="module")
def site(plan):
    plan.add_stock_peer()
    plan.add_peer()
    cloud = plan.add_stock_ipsec(name="cloud")
    plan.add_stock_ipsec(cloud.far, name="depot").psk = "not the gateway's key"
    plan.gateway.document["dataplane"]["workers"] = WORKERS
    plan.start()
    changed = {"endpoint": "nowhere.test:51820", "allowed_ips": ["10.93.0.0/16"]}
    plan.gateway.api.call("PATCH", peers_path(plan.tunnel.name, "peer 3"), changed)
    reach(plan.host, plan.stock_peers[0].host[4])
    reach(plan.host, cloud.host[4])
    return plan


@pytest.mark.parametrize(
    ("theme", "size"), [("light", DESKTOP), ("dark", PHONE)], ids=["light", "dark_phone"]
)
def test_every_page(site, browser, theme, size):
    faults = {}
    with new_page(browser, color_scheme=theme, viewport=size, reduced_motion="reduce") as page:
        log_in(page, site.gateway)
        for path in PAGES:
            page.evaluate(
                "path => history.pushState(null, '', path)", "/" + path.format(site.tunnel.name)
            )
            page.wait_for_function(
                "() => new Promise(done => requestAnimationFrame(() => done(true)))"
            )
            expect(page.get_by_role("heading", level=1)).to_be_visible()
            expect(page.get_by_label("Loading")).to_have_count(0)
            expect(page.get_by_text("Waiting for the dataplane")).to_have_count(0)
            keep_picture(page, f"{theme} {path}")
            found = axe_violations(page) + page.get_by_role("button", name="Try again").all()
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append("it is wider than the screen")
            faults |= {path: found} if found else {}
    assert faults == {}


def test_the_first_page_needs_little_script(site, browser):
    scripts = []
    with new_page(browser) as page:
        page.on("response", lambda reply: reply.url.endswith(".js") and scripts.append(reply))
        log_in(page, site.gateway)
        assert {script.headers["content-encoding"] for script in scripts} == {"gzip"}
        assert 50_000 < sum(len(gzip.compress(script.body())) for script in scripts) < 300_000
        policy = page.goto("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_pause_and_reconnecting_after_a_restart(site, gateway, browser):
    with new_page(browser) as page:
        log_in(page, gateway)
        page.get_by_role("link", name="Pipeline").click()
        live = page.get_by_text("Live", exact=True)
        expect(live).to_be_visible()
        press(page, "Pause")
        expect(page.get_by_text("Paused at")).to_be_visible()
        press(page, "Resume")
        expect(live).to_be_visible()

        gateway.stop()
        expect(page.get_by_text("The gateway is not answering")).to_be_visible()
        expect(page.get_by_text("Not live: these figures are from")).to_be_visible()
        expect(live).to_be_hidden()
        keep_picture(page, "disconnected")
        assert axe_violations(page) == []
        gateway.start_stored()
        expect(live).to_be_visible()
        expect(page.get_by_text("The gateway is not answering")).to_be_hidden()


def test_a_graph_loses_lines(gateway, browser):
    """As the graph of drops does when a restart has emptied the history."""
    point = gateway.api.get("telemetry/sample")["point"]
    with new_page(browser) as page:
        page.add_init_script(
            "EventSource = class extends EventTarget {"
            " constructor() { super(); window.stream = this } close() {} }"
        )
        log_in(page, gateway)
        page.goto("/pipeline")
        expect(page.get_by_role("img", name="Drops over time")).to_be_visible()
        for drops in ({"too_big": 5, "ttl_expired": 1}, {}):
            history = [point | {"drops": drops, "time": point["time"] + n} for n in range(2)]
            page.evaluate(
                "data => stream.dispatchEvent(new MessageEvent('history', {data}))",
                json.dumps(history),
            )
            expect(page.get_by_text("too big")).to_have_count(len(drops) // 2)


@pytest.mark.holds_packets
@pytest.mark.parametrize("stage", ["crypto", "tx"])
def test_back_pressure_shows_when_a_stage_is_slow(site, gateway, browser, stage):
    (far,) = site.stock_peers
    gateway.api.call("PATCH", "dataplane", {"workers": 1})
    gateway.stop()
    gateway.launch("env", f"PENSTOCK_SLOW_STAGE={stage}:50000", stored=True)
    gateway.wait_until_healthy()
    reach(site.host, far.host[4])
    server = iperf_server(far.namespace, far.host[4])
    flood = site.host.spawn(
        "iperf3", "-c", far.host[4], "-ub", "8M", "-l", 100, "-t", int(4 * PATIENCE)
    )
    with new_page(browser, color_scheme="dark") as page:
        log_in(page, gateway)
        page.goto("/pipeline")
        expect(page.locator(".verdict")).to_contain_text(f"The {stage} stage is the limit")
        expect(page.get_by_role("region", name=f"Stage {stage}")).to_contain_text("Limit")
        expect(page.get_by_role("region", name="Drops")).to_contain_text("Overload")
        expect(page.get_by_role("group", name="Queue before rx")).to_have_class("joint pressed")
        keep_picture(page, f"slow {stage}")
        banner = page.get_by_role("region", name="Problems")
        banner.get_by_role("button").click()
        expect(banner).to_contain_text(f"The {stage} stage is the limit")
        press(page, "Pause")
        assert axe_violations(page) == []
    flood.stop()
    server.stop()
