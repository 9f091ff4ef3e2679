"""The list and its events: damping, folding, and what a restart or a bad disk does to them."""

import logging
from dataclasses import replace

import pytest

from penstock.dataplane.client import DataplaneTimeoutError
from penstock.health import timeline, tracker, watch
from penstock.health.checks.gateway import of_fault
from penstock.health.findings import Finding, Kind
from penstock.health.timeline import Timeline
from penstock.health.tracker import Health

LINK = Kind("link_down", "ports have no link", "/network")


def link(name, **fields):
    return Finding(LINK, name, "critical", f"{name} has no link.", "Plug it in.", **fields)


class Gateway:
    def __init__(self, path):
        self.path, self.now = path, 1000
        self.restart()

    def restart(self):
        self.health = Health(Timeline(self.path), lambda: self.now)

    def finds(self, findings, seconds=1):
        """Returns the sentences that are then listed."""
        for _ in range(seconds):
            self.now += 1
            self.health.report("test", findings)
            self.health.tend()
        return [item.sentence for item in self.health.items]

    @property
    def events(self):
        return [(e.change, e.item.subject) for e in reversed(self.health.events(None, 5000))]


@pytest.fixture
def gateway(tmp_path):
    return Gateway(tmp_path / "events")


def test_a_beginning_and_an_end_are_each_logged_once(gateway, caplog):
    caplog.set_level(logging.INFO)
    assert gateway.finds([link("wan")], 30) == ["wan has no link."]
    assert gateway.finds([]) == []
    gateway.finds([], 30)
    assert gateway.events == [("began", "wan"), ("ended", "wan")]
    assert caplog.messages == ["wan has no link. Plug it in.", "Ended after 0 s: wan has no link."]


def test_what_passes_within_its_grace_is_never_told(gateway):
    for _ in range(5):
        assert gateway.finds([link("wan", listed_after=10)], 9) == gateway.finds([]) == []
    assert gateway.events == []
    assert gateway.finds([link("wan", listed_after=10)], 11)


@pytest.mark.parametrize(("pause", "most_events"), [(2, 1), (20, 5)])
def test_flapping_is_damped_and_never_looks_well(gateway, pause, most_events):
    for _ in range(50):
        gateway.finds([link("wan")], 3)
        between = gateway.finds([], pause)
    assert between == ["wan has no link. This comes and goes."]
    assert len(gateway.events) == most_events
    assert gateway.finds([], tracker.FLAPPING_CLEAR_SECONDS) == []
    assert gateway.events[most_events:] == [("ended", "wan")]


def test_a_restart_begins_nothing_again_and_ends_what_has_gone(gateway):
    gateway.finds([link("wan"), link("lan")])
    since = gateway.health.items[0].since
    gateway.restart()
    gateway.finds(None, 5 * tracker.UNKNOWN_SECONDS)  # the dataplane takes long
    gateway.finds([], 20)
    assert gateway.finds([link("wan", listed_after=10)]) == ["wan has no link."]
    assert gateway.health.items[0].since == since
    assert gateway.events == [("began", "wan"), ("began", "lan")]
    gateway.finds([link("wan")], tracker.UNKNOWN_SECONDS)
    assert gateway.events[2:] == [("ended", "lan")]


def test_a_check_that_cannot_be_made_ends_nothing(gateway):
    for _ in range(5):
        assert gateway.finds([link("wan")]) == ["wan has no link."]
        assert gateway.finds(None, 100) == gateway.finds([], 10) == []
    assert gateway.events == [("began", "wan")]


def test_a_planned_restart_is_listed_but_is_no_event_and_a_crash_is_one(gateway):
    for _ in range(5):
        (sentence,) = gateway.finds(list(of_fault("The dataplane is restarting.")), 3)
        assert sentence.endswith("restarting.") and gateway.finds([], 20) == []
    assert gateway.events == []
    for _ in range(20):
        (sentence,) = gateway.finds(list(of_fault("penstockd crashed", is_failure=True)))
        assert sentence.endswith(" penstockd crashed.")
        assert gateway.finds([], 2) == []
    assert gateway.events == [("began", "dataplane")]


def test_thousands_are_one_item_and_a_latecomer_is_still_named(gateway):
    many = [link(f"p{n}") for n in range(2000)]
    gateway.finds(many[:1])
    assert gateway.finds(many, 3) == ["2,000 ports have no link: p0, p1, p2 and 1,997 more."]
    assert len(gateway.finds([*many, link("late")])) == 1
    assert gateway.events == [("began", "p0"), ("began", "several"), ("began", "late")]
    assert gateway.finds(many[:2], 100) == ["p0 has no link.", "p1 has no link."]
    assert sorted(gateway.events[3:]) == [("began", "p1"), ("ended", "late"), ("ended", "several")]


def test_a_crowd_that_churns_makes_few_events(gateway):
    crowd = [link("", key="others", stands_for=60_000)]
    for number in range(1000):
        gateway.finds([*crowd, link(f"p{number}")])
    assert len(gateway.events) == 1 + 2 * tracker.MOST_NAMED_AN_HOUR


def test_the_timeline_is_bounded_and_remembers_what_has_not_ended(gateway, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 10)
    gateway.restart()
    exact = replace(LINK, is_measured=False)
    for number in range(100):
        gateway.finds([link("wan"), replace(link(f"p{number}"), kind=exact)])
        assert len(gateway.path.read_text().splitlines()) <= 21
    before = gateway.events
    gateway.restart()
    gateway.finds([link("wan")])
    assert gateway.events == before and len(before) == 10 and ("began", "wan") not in before
    assert gateway.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("damage", [b'{"number": 3, "ti', b"\xff\0\0\n", b"[]\n\n"])
def test_a_damaged_line_costs_only_itself(gateway, damage, caplog):
    gateway.finds([link("wan")])
    gateway.path.write_bytes(gateway.path.read_bytes() + damage)
    for _ in range(2):
        gateway.restart()
        gateway.finds([link("wan"), link("lan")])
        assert gateway.events == [("began", "wan"), ("began", "lan")]
    assert caplog.text.count("is damaged") == 1


def test_events_outlast_a_disk_that_fails(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(timeline, "_RETRY_SECONDS", 0)
    gateway = Gateway(tmp_path / "not" / "there" / "events")
    assert gateway.finds([link("wan")], 5)
    assert caplog.text.count("only in memory") == 1
    gateway.path.parent.mkdir(parents=True)
    gateway.finds([link("wan")])
    gateway.restart()
    assert gateway.events == [("began", "wan")]


@pytest.mark.parametrize("error", [KeyError("ports"), DataplaneTimeoutError("It is slow.")])
@pytest.mark.parametrize("broken", ["links", "the gateway"])
def test_a_check_that_fails_is_told_and_hides_nothing(gateway, monkeypatch, caplog, error, broken):
    failing = set()

    def step(name, result):
        if name in failing:
            raise error
        return result

    def after(seconds):
        for _ in range(seconds):
            gateway.now += 1
            watcher.look()
        return [item.id for item in gateway.health.items]

    monkeypatch.setattr(watch, "_checks", lambda: {"links": lambda _: step("links", [link("wan")])})
    watcher = watch.Watch(gateway.health, lambda: step("the gateway", "facts"))
    assert after(1) == ["link_down:wan"]
    failing.add(broken)
    assert after(1) == ["link_down:wan"]
    assert after(100) == ["link_down:wan", f"unchecked:{broken}"]
    failing.clear()
    assert after(10) == ["link_down:wan"]
    assert gateway.events == [("began", "wan"), ("began", broken), ("ended", broken)]
    assert caplog.text.count("Unexpected") == isinstance(error, KeyError)


def down(tunnel):
    return link(tunnel, link=f"/ipsec/{tunnel}", tunnels=(tunnel,), listed_after=5)


def test_a_renamed_tunnels_problem_goes_on_even_after_a_restart(gateway):
    gateway.finds([down("a"), down("b"), link("c")], 6)
    health, before, naming = gateway.health, gateway.events, gateway.health.naming
    health.set_renaming(True)
    health.rename({"a": "b", "b": "z", "c": "y"})  # that `c` is no tunnel
    health.set_renaming(False)
    health.report_as_of(naming, "test", [])
    assert [item.tunnels for item in health.items] == [["b"], ["z"], []]
    for _ in range(2):
        assert len(gateway.finds([down("b"), down("z"), link("c")])) == 3
        gateway.finds([down("b"), down("z"), link("c")], 2 * tracker.UNKNOWN_SECONDS)
        assert gateway.events == before
        gateway.restart()


def test_the_problem_of_a_tunnel_that_leaves_its_name_to_another_ends(gateway):
    gateway.finds([down("a"), down("b")], 6)
    gateway.health.rename({"a": "b"})
    assert gateway.finds([down("b")], 100) == ["b has no link."]
    assert gateway.events == [("began", "a"), ("began", "b"), ("ended", "b")]
