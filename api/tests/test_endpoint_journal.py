"""The file of learned endpoints stays small, and outlasts damage and a full disk."""

import resource
import stat
from contextlib import contextmanager

import pytest

from penstock.dataplane.endpoint_journal import SPARE_LINES, EndpointJournal, Learned


def at(port):
    return Learned(None, "198.51.100.7", port, "192.0.2.1")


def peers(count):
    return {("wg0", f"key{number}"): at(number + 1) for number in range(count)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "learned-endpoints"


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_change_adds_one_line_and_no_change_adds_none(path):
    journal = EndpointJournal(path)
    journal.update(peers(100))
    before = path.read_text()
    journal.update(peers(100) | {("wg0", "key0"): at(999), ("wg0", "key1"): None})
    assert path.read_text().removeprefix(before).count("\n") == 2
    assert len(journal.entries) == 99 and journal.entries["wg0", "key0"] == at(999)
    assert EndpointJournal(path).entries == journal.entries
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_peer_that_never_stops_moving_does_not_fill_the_disk(path):
    journal = EndpointJournal(path)
    for port in range(1, 3 * SPARE_LINES):
        journal.update({("wg0", "key"): at(port)})
    assert path.read_text().count("\n") <= 2 + SPARE_LINES
    assert EndpointJournal(path).entries == {("wg0", "key"): at(port)}


def test_damage_loses_only_the_lines_that_it_touches(path, caplog):
    EndpointJournal(path).update(peers(4))
    lines = path.read_bytes().splitlines(keepends=True)
    wrong_address = lines[1].replace(b"100.7", b"100.8")
    path.write_bytes(lines[0] + wrong_address + b"\xff\0\n00000000 \n" + lines[2] + lines[3][:-1])
    journal = EndpointJournal(path)
    assert set(journal.entries) == {("wg0", "key0"), ("wg0", "key2")}
    journal.update({("wg0", "new"): at(9)})
    assert EndpointJournal(path).entries == journal.entries
    assert caplog.text.count("is damaged") == 1


def test_a_full_disk_warns_once_and_is_caught_up_with(path, caplog):
    journal = EndpointJournal(path)
    journal.update(peers(2))
    with room_for(path.stat().st_size + 10):
        journal.update(peers(5))
        journal.update(peers(6))
        journal.flush(at_once=True)
    assert journal.entries == peers(6)
    assert EndpointJournal(path).entries == peers(2)
    journal.flush(at_once=True)
    assert EndpointJournal(path).entries == peers(6)
    assert caplog.text.count("only in memory") == 1


def test_a_file_that_cannot_be_read_or_replaced_is_done_without(path):
    path.mkdir()
    journal = EndpointJournal(path)
    journal.update(peers(1))
    assert journal.entries == peers(1)
