"""`penstock selftest` on a running gateway, and its cable's program on a veth pair."""

import json
import re

import pytest
from cli_support import Cli

from lab import build
from lab.addresses import GATEWAY_LAN
from lab.bench import cable
from lab.traffic import reach
from lab.wait import wait_for
from penstock.selftest.cable import judge

pytestmark = pytest.mark.only_in("single")


def test_it_reports_on_each_port_and_names_no_address(site, gateway):
    reach(site.host, GATEWAY_LAN[4])
    cli = Cli.beside(gateway)
    verdicts = {(c["subject"], c["name"]): c for c in cli.json("selftest")["checks"]}
    assert verdicts["lan", "link"]["verdict"] == verdicts["gateway", "dataplane"]["verdict"] == "ok"
    assert "of 4 pings answered" in verdicts["lan", "echo"]["detail"]
    assert "Mpps" in verdicts["gateway", "predicted"]["detail"]

    site.router.ip("link set dev gateway down")
    wait_for(lambda: not all(p["link_up"] for p in gateway.status()["ports"]), "the link to fall")
    result = cli.run("selftest", check=False)
    site.router.ip("link set dev gateway up")
    assert result.returncode == 3 and re.search(r"wan +link +FAILED", result.stdout)
    assert not re.search(r"10\.1\.0|192\.0\.2|fd00:|(\w\w:){5}", result.stdout)


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        (["linux:eth-lan", "linux:eth-wan"], "takes two NICs as pci:ADDRESS"),
        (["pci:fffe:00:00.0", "pci:fffe:00:00.1"], "there is no PCI device"),
    ],
)
def test_a_cable_needs_two_nics(gateway, cards, cause):
    assert cause in Cli.beside(gateway).refusal("selftest", "--cable", *cards)


def test_the_cable_notices_what_does_not_cross(site):
    box, switch = site.bench.host("box"), site.bench.host("switch")
    switch.ip("link add name switch up mtu 9000 type bridge mcast_snooping 0")
    for end in "ab":
        cable(box, end, switch, f"to-{end}", 9000)
        switch.ip(f"link set dev to-{end} master switch")
    switch.ip("link set dev to-b mtu 1500 type bridge_slave mcast_flood off")
    plan = {"devices": ["linux:a", "linux:b"], "macs": [box.mac(end) for end in "ab"]}
    plan |= {"mtu": 9000, "core": 0, "hugepages": []}
    results = json.loads(box.run(build.BUILD / "sanitize/penstock-cable", json.dumps(plan)).stdout)
    checks = [
        check for end, result in zip("ab", results, strict=True) for check in judge(end, result)
    ]
    assert [(c.subject, c.name) for c in checks if c.verdict != "ok"] == [
        ("a", "9014 bytes"),
        ("b", "multicast"),
        ("b", "9014 bytes"),
    ]
    assert {"RSS", "lone frame", "60 bytes", "1514 bytes"} < {check.name for check in checks}
