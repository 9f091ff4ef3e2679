"""Processes die and hang: forwarding goes on, or comes back, and nothing accepted is lost."""

import ctypes
import os
import re
import signal
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lab import addresses, noise
from lab.addresses import HOST
from lab.api import peers_path
from lab.flow import Flow
from lab.snapshot import snapshot
from lab.traffic import ping, reach
from lab.tunnel import Peer
from lab.wait import wait_for
from penstock.dataplane.client import DataplaneClient
from penstock.supervision.stop import Stop, StopRequested

pytestmark = pytest.mark.only_in("pipeline")

PTRACE_ATTACH, WAIT_ALL = 16, 0x40000000


@pytest.fixture
def site(new_site):
    return new_site


@pytest.fixture
def flow(site):
    peer = site.script(site.add_peer())
    site.start()
    peer.connect()
    return Flow(site.host, peer)


def called_peer(site):
    peer = site.script(site.add_peer())
    peer.peer.endpoint = addresses.endpoint(*peer.address)
    return peer


def find_api(site):
    commands = {pid: Path(f"/proc/{pid}/cmdline") for pid in site.box.pids()}
    for pid, command in commands.items():
        with suppress(OSError):
            if "penstock.app.process" in command.read_text():
                return pid
    return None


def kill_serve(site):
    """The api goes with the agent."""
    dataplane = site.gateway.expected_pid
    site.gateway.process.stop(signal.SIGKILL)
    wait_for(lambda: not find_api(site), "the api to end")
    return dataplane


def hold_packet_thread(pid):
    """As a debugger would: the other threads go on."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    thread = next(int(t.name) for t in tasks if (t / "comm").read_text().startswith("packets"))
    if ctypes.CDLL(None).ptrace(PTRACE_ATTACH, thread, None, None) != 0:
        pytest.skip("ptrace is refused here")
    while os.WIFSTOPPED(os.waitpid(thread, WAIT_ALL)[1]):
        pass


@pytest.mark.parametrize("fate", ["killed", "stopped", "one-thread-stopped"])
def test_a_lost_dataplane_is_replaced_and_initiates_to_its_peers(site, gateway, fate):
    peer = called_peer(site)
    site.start()
    lost = gateway.expected_pid
    if fate == "one-thread-stopped":
        hold_packet_thread(lost)
    else:
        os.kill(lost, signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
    peer.accept()
    peer.receive(noise.TRANSPORT)  # the gateway has the key
    gateway.wait_until_healthy()
    assert gateway.expected_pid != lost and gateway.api.get("status")["dataplane_restarts"] == 1
    assert Flow(site.host, peer).works()


@pytest.mark.every_mode
def test_what_linux_sent_just_before_a_stop_still_leaves(site, gateway):
    """As IKE's farewells do. They are more than are read from a TAP interface in one turn."""
    site.start()
    farewells = [str(number).encode() for number in range(150)]
    receiver, sender = site.host.udp(HOST[4]), site.box.udp(addresses.GATEWAY_LAN[4])
    reach(site.host, addresses.GATEWAY_LAN[4])
    with gateway.paused():
        os.kill(gateway.expected_pid, signal.SIGTERM)
        for farewell in farewells:
            sender.sendto(farewell, receiver.getsockname())
    assert [receiver.recv(100) for _ in farewells] == farewells
    wait_for(lambda: gateway.dataplane_pid() not in (None, gateway.expected_pid), "another")
    gateway.wait_until_healthy()


def test_a_full_backlog_does_not_pass_for_a_lost_dataplane(site, gateway):
    site.start()
    stop = Stop()
    # It is told to stop as soon as it has been kept waiting.
    client = DataplaneClient(gateway.state_dir, stop=stop, meanwhile=stop.request)
    with gateway.paused(), ExitStack() as callers:
        with suppress(BlockingIOError):
            while True:
                caller = callers.enter_context(socket.socket(socket.AF_UNIX))
                caller.setblocking(False)
                caller.connect(str(gateway.state_dir / "run/penstockd.sock"))
        with pytest.raises(StopRequested):
            client.request("status")


def test_a_change_does_not_hide_a_hang_from_the_watchdog(site, gateway, flow):
    path, peer = peers_path(site.tunnel.name), Peer(site.tunnel, 9, []).document()
    gateway.api.get("status")
    os.kill(gateway.expected_pid, signal.SIGSTOP)
    gateway.api.request("POST", path, peer)  # which fails, unless the watchdog was first
    assert "penstockd hung" in gateway.output()
    gateway.wait_until_healthy()
    flow.peer.connect()
    assert flow.works()


@pytest.mark.parametrize("stored", [False, True], ids=["with-config", "stored"])
def test_a_new_serve_adopts_the_dataplane(site, gateway, flow, stored):
    before, handshakes = snapshot(site.box), gateway.status()["handshakes"]
    dataplane = kill_serve(site)

    def works():
        """The peer has the last word, or the gateway would initiate after 15 s."""
        return flow.works() and not flow.delivered()

    assert works()
    gateway.launch(stored=stored)
    while gateway.health() != 200:
        gateway.process.require_running()
        assert works()
    assert gateway.dataplane_pid() == dataplane and gateway.status()["handshakes"] == handshakes
    assert snapshot(site.box) == before and gateway.api.get("status")["revision"] == 1

    gateway.api.call("POST", peers_path(site.tunnel.name), Peer(site.tunnel, 9, []).document())
    assert flow.works()
    os.kill(dataplane, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, dataplane), "another dataplane")
    gateway.wait_until_healthy()
    flow.peer.connect()
    assert flow.works()


def test_stopping_an_adopted_dataplane_leaves_nothing(site, gateway):
    before = snapshot(site.box)
    site.start()
    kill_serve(site)
    gateway.start_stored()
    assert gateway.stop() == 0
    assert snapshot(site.box) == before and site.box.pids() == []


def test_adoption_applies_a_new_file_and_undoes_half_a_change(site, gateway, flow):
    dataplane = kill_serve(site)
    half_added = Peer(site.tunnel, 9, ["10.86.0.0/16"]).document() | {"persistent_keepalive": 0}
    DataplaneClient(gateway.state_dir).request(
        "peers.set", tunnel=site.tunnel.name, peers=[half_added]
    )
    table = gateway.route_table("lan")
    site.box.ip(f"route add 10.86.0.0/16 dev {site.tunnel.name} protocol 112 table {table}")
    added = site.script(site.add_peer())
    gateway.start()
    assert gateway.expected_pid == dataplane and flow.works()
    added.connect()
    assert gateway.status()["tunnels"][0]["peers"] == 2
    assert "10.86." not in "".join(snapshot(site.box))


def test_a_refused_start_leaves_the_dataplane_forwarding(site, gateway, flow):
    kill_serve(site)
    gateway.add_port("more", "inside", "linux:absent", [], 1500)
    gateway.write_config()
    assert gateway.launch().wait() == 1
    assert flow.works()
    gateway.start_stored()
    assert flow.works()


def test_a_dataplane_that_hung_with_no_agent_is_replaced(site, gateway, flow):
    dataplane = kill_serve(site)
    os.kill(dataplane, signal.SIGSTOP)
    gateway.start_stored()
    assert gateway.expected_pid != dataplane
    flow.peer.connect()
    assert flow.works()


def test_a_dataplane_is_replaced_although_it_cannot_be_put_on_record(site, gateway, flow):
    lost = gateway.expected_pid
    (gateway.state_dir / "run/dataplane.json.new").mkdir()  # as good as a full disk
    os.kill(lost, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, lost), "another dataplane")
    gateway.wait_until_healthy()
    assert "will end if the agent does" in gateway.output()
    flow.peer.connect()
    assert flow.works()


def test_the_api_is_started_again(site, gateway, flow):
    api = find_api(site)
    os.kill(api, signal.SIGKILL)
    assert flow.works()
    wait_for(lambda: api not in site.box.pids() and gateway.health() == 200, "another api")
    assert gateway.api.status()["healthy"] and flow.works()


def test_what_was_accepted_survives_the_death_of_everything(site, gateway):
    site.start()
    stock = site.add_stock_peer()
    stock.start()
    gateway.api.call("POST", peers_path(site.tunnel.name), stock.peer.document())
    gateway.kill()
    gateway.start_stored()
    wait_for(lambda: stock.state().last_handshake, "the gateway to initiate")
    assert ping(stock.namespace, HOST[4])


def test_a_stored_revision_that_cannot_run_can_be_mended(site, gateway):
    site.start()
    gateway.stop()
    site.box.ip("link set dev eth-lan down", "link set dev eth-lan name eth-new")
    gateway.launch(stored=True)
    wait_for(lambda: gateway.health() == 503, "the api")
    wait_for(lambda: "eth-lan" in gateway.api.get("status")["fault"], "the reason")
    (item,) = (i for i in gateway.api.get("status")["health"] if i["kind"] == "fault")
    assert "'eth-lan' of port 'lan'" in item["sentence"]
    assert not re.search(r"`|\w\[\d|Errno|\n", item["sentence"] + item["remedy"])
    gateway.api.call("PATCH", "ports/lan", {"device": "linux:eth-new"})
    gateway.wait_until_healthy()
    reach(site.host, addresses.GATEWAY_LAN[4])


def test_handshakes_stay_later_than_the_floor(site, gateway):
    """A floor in the future is what a clock set back looks like."""
    peer = called_peer(site)
    peer.peer.persistent_keepalive = 600
    site.start()
    floor_file = gateway.state_dir / "timestamp-floor"
    peer.accept()
    wait_for(floor_file.exists, "the floor to be stored")
    gateway.kill()
    tomorrow = time.time() + 86_400
    floor_file.write_text(f"{int(1000 * tomorrow)}\n")
    peer.drain()
    gateway.start_stored()
    assert peer.accept(peer.receive(noise.INITIATION).data).timestamp_ns > 1e9 * tomorrow
