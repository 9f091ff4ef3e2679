"""The agent's parts that need no dataplane."""

import base64
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from ipaddress import ip_address

import pytest

from penstock.agent.plan import find_unsupported
from penstock.config.load import validate
from penstock.dataplane import configure, watchdog
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.floor import MARGIN_MS, TimestampFloor
from penstock.dataplane.peer_changes import from_known
from penstock.dataplane.pulse import PulseLine
from penstock.errors import PenstockError
from penstock.host.resolver import look_up
from penstock.host.sockets import listen_at
from penstock.state import StateDirectory
from penstock.supervision.process import Process, birth_of
from penstock.supervision.stop import Stop, StopRequested
from penstock.supervision.supervisor import Supervisor

PATIENCE = 60


@pytest.fixture
def state(tmp_path):
    with closing(StateDirectory(tmp_path / ("long" * 40))) as directory:
        directory.create()
        yield directory


@pytest.fixture
def control(state, monkeypatch):
    monkeypatch.chdir(state.control_socket.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(state.control_socket.name)
        listener.listen()
        listener.settimeout(PATIENCE)
        yield listener


def answer(listener, reply):
    with listener.accept()[0] as connection:
        first, descriptors, _, _ = socket.recv_fds(connection, 1, 4)
        request = json.loads(first + connection.makefile("rb").readline())
        connection.sendall(reply)
    for descriptor in descriptors:
        os.close(descriptor)
    return request, len(descriptors)


def test_a_large_request_with_descriptors_under_a_long_path(state, control):
    with ThreadPoolExecutor() as pool:
        served = pool.submit(answer, control, b'{"ok": true, "n": 1}\n')
        reply = DataplaneClient(state.path).request("x", descriptors=[1, 2], text="é" * 2**20)
    assert reply["n"] == 1
    assert served.result() == ({"op": "x", "text": "é" * 2**20}, 2)


@pytest.mark.parametrize(
    ("reply", "message"), [(b'{"ok": false, "error": "No."}\n', "^No.$"), (b"{", "stopped")]
)
def test_a_refusal_or_half_a_reply(state, control, reply, message):
    with ThreadPoolExecutor() as pool, pytest.raises(DataplaneError, match=message):
        pool.submit(answer, control, reply)
        DataplaneClient(state.path).request("status")


@pytest.mark.usefixtures("control")
def test_a_hung_dataplane_holds_up_neither_a_caller_nor_a_stop(state):
    with pytest.raises(DataplaneError, match="did not answer in time"):
        DataplaneClient(state.path, timeout=0.05).request("status")
    stop = Stop()
    stop.request()
    with pytest.raises(StopRequested):
        DataplaneClient(state.path, stop=stop).request("status")


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


def test_a_daemon_that_exits_at_once(tmp_path):
    supervisor = Supervisor("d")
    supervisor.start([script(tmp_path / "d", "exit 3")], tmp_path)
    assert supervisor.wait_until(lambda: False, Stop(), PATIENCE) == "exited with status 3"
    supervisor.end()


def test_a_daemon_that_is_not_yet_on_record_dies_with_the_agent(tmp_path):
    agent = (
        "import os, sys; from penstock.supervision.supervisor import Supervisor;"
        "Supervisor('d').start(sys.argv[1:], '/'); os.kill(os.getpid(), 9)"
    )
    program = script(tmp_path / "d", f"exec sleep {2 * PATIENCE}")
    command = [sys.executable, "-c", agent, program]
    # The output ends only when both processes have.
    result = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    assert result.returncode == -9


def test_a_process_is_not_mistaken_for_one_that_had_its_id():
    pid = os.getpid()
    assert Process.find(pid, birth_of(pid)).pid == pid
    assert Process.find(pid, birth_of(1)) is None
    assert Process.find(pid, None) is None


@pytest.mark.parametrize("name", [".", "run", "hardware", "tls"])
def test_state_that_anyone_can_change_is_refused(state, name):
    (state.path / name).mkdir(exist_ok=True)
    (state.path / name).chmod(0o1777)
    with pytest.raises(PenstockError, match="Another user can change"):
        state.create()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_state_that_another_group_can_change_is_refused(state):
    state.path.chmod(0o770)
    state.create()
    os.chown(state.path, -1, 4242)
    with pytest.raises(PenstockError, match="Another user can change"):
        state.create()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("name", ["accounts.db", "config.db-wal", "setup-secret", "tls"])
@pytest.mark.parametrize("is_link", [False, True])
def test_a_planted_file_is_refused(state, name, is_link):
    planted = state.path / name
    if is_link:
        planted.symlink_to("nowhere")
    else:
        planted.touch(0o600)
    os.lchown(planted, 4242, -1)
    with pytest.raises(PenstockError, match=f"Another user can change .*{name}"):
        state.create()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_another_users_state_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)
    with closing(StateDirectory(tmp_path)) as state:
        os.chown(tmp_path, 4242, -1)
        state.create()
        assert tmp_path.stat().st_uid == 0  # it was empty
        os.chown(tmp_path, 4242, -1)
        with pytest.raises(PenstockError, match="Another user can change"):
            state.create()
        monkeypatch.setenv("SUDO_UID", "4242")
        state.create()


def test_a_daemon_has_no_controlling_terminal(tmp_path):
    program = tmp_path / "penstockd"
    program.write_text(f"#!{sys.executable}\nimport os\nos._exit(os.getsid(0) != os.getpid())\n")
    program.chmod(0o700)
    supervisor = Supervisor("d")
    supervisor.start([str(program)], tmp_path)
    assert supervisor.fate(PATIENCE) == "exited with status 0"
    supervisor.end()


def test_one_serve_per_state_directory(state):
    state.lock_if_present()
    with closing(StateDirectory(state.path)) as second:
        with pytest.raises(PenstockError, match="Another `penstock serve`"):
            second.lock_if_present()
        state.close()
        second.lock_if_present()


def test_the_floor_outlasts_a_run_and_margins_do_not_pile_up(state):
    floor = TimestampFloor(state)
    assert floor.for_new_dataplane() == 0
    floor.observe(5000)
    floor.observe(4000)
    for _ in range(3):
        floor = TimestampFloor(state)
        assert floor.for_new_dataplane() == 5000 + MARGIN_MS
        floor.observe(5000 + MARGIN_MS)


def test_an_address_must_be_in_an_outside_family():
    assert look_up("192.0.2.2", {4}) == ip_address("192.0.2.2")
    with pytest.raises(OSError, match="no address in a family"):
        look_up("192.0.2.2", {6})


class Recorder(list):
    def request(self, op, **fields):
        self.append((op, len(fields.get("peers") or fields["public_keys"])))


def test_only_changed_peers_are_sent_in_batches_and_removals_come_last(data, tunnel):
    def peers(numbers, **fields):
        keys = (base64.b64encode(n.to_bytes(32)).decode() for n in numbers)
        return [{"name": key, "public_key": key, **fields} for key in keys]

    def requests(installed):
        sent = Recorder()
        tunnels = validate(data).wireguard
        configure.set_peers(sent, tunnels, from_known(installed, tunnels))
        return sent

    tunnel["peers"] = peers(range(1, 1002))
    assert requests([]) == [("peers.set", 500), ("peers.set", 500), ("peers.set", 1)]
    installed = validate(data).wireguard
    assert requests(installed) == []
    tunnel["peers"][:4] = peers([1], enabled=False) + peers([2, 3], persistent_keepalive=5)
    assert requests(installed) == [("peers.set", 2), ("peers.remove", 2)]


def test_what_parses_but_cannot_run(data, monkeypatch):
    def refused():
        return [problem.location for problem in find_unsupported(validate(data))]

    monkeypatch.setenv("PENSTOCK_CHARON", "/nowhere/charon")
    assert refused() == []
    near, far = ([f"10.{side}.{n}.0/24" for n in range(17)] for side in (7, 8))
    tunnel = {"name": "cloud", "remote": "198.51.100.7", "psk": "text"}
    data["ipsec"] = [tunnel | {"local_subnets": near, "remote_subnets": far}]
    assert refused() == [("ipsec",)]
    monkeypatch.setenv("PENSTOCK_CHARON", "/bin/true")
    assert refused() == []
    data["ipsec"][0]["sa_per_subnet"] = True
    assert refused() == [("ipsec", 0, "sa_per_subnet")]


@pytest.mark.parametrize(
    ("thread", "looks"),
    [
        (lambda look: ("S", 0), 4),
        (lambda look: ("T", 0), 4),
        (lambda look: ("R", 25 * look), 22),  # it spins
        (lambda look: ("R", 0), 240),  # it is starved, which is no fault of its own
        (lambda look: ("RS"[look % 2], 0), 240),
    ],
)
def test_how_long_a_silent_dataplane_is_given(monkeypatch, tmp_path, thread, looks):
    watch = watchdog.Watchdog(1, PulseLine(tmp_path / "absent"))
    verdicts = []
    for look in range(looks):
        state, ticks = thread(look)
        monkeypatch.setattr(watchdog, "read_stat", lambda _, s=state, t=ticks: [s, *"0" * 10, t, 0])
        verdicts.append(watch.is_hung())
    assert verdicts == [False] * (looks - 1) + [True]


def test_a_pulse_is_taken_only_when_whole_and_asked_for_again_after_a_drop(tmp_path):
    with listen_at(tmp_path / "control", 0o600) as listener:
        line = PulseLine(tmp_path / "control")
        with listener.accept()[0] as first:
            assert (first.recv(99), line.take()) == (b'{"op": "pulse"}\n', None)
            first.send(b'{"ok": ')
            assert line.take() is None
            first.send(b"true}\n")
        assert line.take() == {"ok": True}
        with listener.accept()[0] as second:
            second.recv(99)
            second.send(b'{"ok": false}\n')
            assert (line.take(), second.recv(99)) == (None, b'{"op": "pulse"}\n')
        line.close()
