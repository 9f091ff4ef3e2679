"""The back-off and the supervisor that every daemon has, and the dataplane's record."""

import json
import signal
import socket
import time

from penstock.dataplane import penstockd
from penstock.dataplane.record import Record, read_record, this_namespace
from penstock.state import StateDirectory
from penstock.supervision.backoff import STEADY_SECONDS, Backoff, Retry
from penstock.supervision.process import birth_of
from penstock.supervision.stop import Stop
from penstock.supervision.supervisor import Supervisor


def test_pauses_double_up_to_the_longest():
    backoff = Backoff(1, 10, prompt=2)
    for _ in range(2):
        assert [backoff.next_pause() for _ in range(8)] == [0, 0, 1, 2, 4, 8, 10, 10]
        backoff.reset()


def test_what_has_lasted_is_tried_again_at_once(monkeypatch):
    retry, now = Retry(50), 1000
    monkeypatch.setattr(time, "monotonic", lambda: now)

    def pause_after(seconds):
        nonlocal now
        retry.began()
        now += seconds
        retry.failed()
        return retry.due_at - now

    assert list(map(pause_after, [1, 1, 1, STEADY_SECONDS + 1, 1])) == [0, 1, 2, 0, 1]


def test_a_daemon_is_adopted_and_ended_by_another_supervisor(tmp_path):
    first, second = Supervisor("d"), Supervisor("d")
    pid = first.start(["sleep", "600"], tmp_path).pid
    assert second.adopt(pid, birth_of(pid)) and not second.fate() and not second.is_due
    second.end()
    assert second.is_due
    assert f"signal {signal.SIGTERM.value} " in first.fate()
    first.end()


def test_a_record_keeps_the_keys_of_earlier_releases(tmp_path):
    placement = {"mode": "single", "threads": []}
    earlier = {"pid": 1, "birth": None, "namespace": 1, "footing": {}, "placement": placement}
    earlier |= {"slot": 0, "ports": {}, "devices": [], "twins": ["lan"], "sockets": []}
    (path := tmp_path / "dataplane.json").write_text(json.dumps(earlier))
    record = read_record(path)
    assert record.tuntaps == {"lan"}
    record.store(path)
    assert json.loads(path.read_text())["twins"] == ["lan"]


def test_a_dataplane_of_release_0_1_is_cleared_up_after(tmp_path, monkeypatch):
    """Its record has no indexes, and its status has only those of the IPsec tunnels."""
    links, removed = [(7, "wg0"), (8, "site"), (9, "other")], []
    monkeypatch.setattr(socket, "if_nameindex", lambda: links)
    monkeypatch.setattr(penstockd, "remove_together", removed.extend)
    process = penstockd.Penstockd(StateDirectory(tmp_path), "penstockd", Stop())
    process.record = Record.model_construct(namespace=this_namespace(), tuntaps={"wg0", "site"})
    process.status = {"tunnels": [{"name": "wg0"}], "ipsec": [{"name": "site", "number": 8}]}
    process.supervisor._hasten_exit()
    assert removed == [8]
