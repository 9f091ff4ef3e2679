"""What the dataplane may do, in the build that users run: its filter allows the sanitizers more."""

import os
import signal
from pathlib import Path

import pytest

from lab import build
from lab.addresses import FAMILIES, HOST
from lab.flow import Flow
from lab.traffic import reach, tcp_is_intact
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("pipeline")

USER, CAP_NET_ADMIN, FILTERED = "65530", 12, "2"


@pytest.fixture(scope="module", autouse=True)
def far_ends(plan):
    plan.gateway.dataplane = build.RELEASE_DATAPLANE
    plan.gateway.add_port("spare", "inside", f"memif:{plan.bench.folder}/spare.sock", [], 1500)
    return plan.add_stock_peer(), plan.add_stock_ipsec()


def status_of(task):
    lines = (task / "status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def helper_of(gateway):
    tasks = (Path(f"/proc/{pid}") for pid in gateway.namespace.pids())
    return next(task for task in tasks if status_of(task)["Name"] == ["penstock-neigh"])


def check_confined(task, capabilities):
    status = status_of(task)
    assert {*status["Uid"], *status["Gid"], *status["Groups"]} == {USER}
    assert [int(status[f"Cap{kind}"][0], 16) for kind in ("Prm", "Eff")] == [capabilities] * 2
    assert status["Seccomp"] == [FILTERED] and status["NoNewPrivs"] == ["1"]
    # One more than this test may have itself, as in a container.
    assert status["Seccomp_filters"] > status_of(Path("/proc/self"))["Seccomp_filters"]


def test_no_thread_has_a_capability_and_each_has_the_filter(gateway):
    threads = list(Path(f"/proc/{gateway.expected_pid}/task").iterdir())
    assert len(threads) > 1
    for thread in threads:
        check_confined(thread, 0)


def test_the_helper_has_one_capability_and_two_sockets(gateway):
    helper = helper_of(gateway)
    check_confined(helper, 1 << CAP_NET_ADMIN)
    assert [str(fd.readlink())[:6] for fd in (helper / "fd").iterdir()] == ["socket"] * 2


def test_traffic_and_changes_need_no_refused_call(site, gateway, far_ends):
    for far in far_ends:
        reach(site.host, far.host[4])
    assert tcp_is_intact(far_ends[0].namespace, site.host, HOST[6], 200_000)
    tunnel = site.add_tunnel()
    gateway.api.call("POST", "wireguard", tunnel.document())
    assert tunnel.name in site.box.run("wg", "show", tunnel.name).stdout
    gateway.api.call("DELETE", f"wireguard/{gateway.tunnels.pop().name}")
    assert gateway.api.request("GET", "/metrics").is_success  # `check` then reads the log


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_lost_helper_is_replaced(site, gateway, fate):
    helper = helper_of(gateway)
    os.kill(int(helper.name), fate)
    wait_for(lambda: gateway.dataplane_pid() not in (None, gateway.expected_pid), "a new dataplane")
    gateway.wait_until_healthy()
    assert int(helper.name) not in site.box.pids()
    assert "penstock-neigh has ended or been stopped" in gateway.output()


def test_neighbours_are_resolved_with_no_agent(site, gateway, new_peer):
    peer = new_peer()
    peer.connect()
    gateway.process.stop(signal.SIGKILL)
    for family in FAMILIES:
        flow = Flow(site.host, peer, family)
        site.box.ip("neighbour flush dev lan nud all")
        site.wait_for_mirror()
        site.box.ip("neighbour flush dev lan nud all")  # the host has asked for the gateway since
        assert flow.delivered() == []
    gateway.start_stored()
