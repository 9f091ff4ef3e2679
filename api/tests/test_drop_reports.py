"""The order and the rates of the reasons for drops."""

import time
from types import SimpleNamespace

from penstock.telemetry.drops import report_drops


def test_a_current_trickle_comes_before_an_earlier_flood():
    counts = {"overload": 9_000_000, "too_big": 0, "no_peer": 3, "bad_tag": 40}
    reasons = [{"name": n, "explanation": "", "is_sampled": True, "samples": []} for n in counts]
    replies = {"drops": {"reasons": reasons}, "status": {"drops": counts}}
    now = time.time()
    history = [
        SimpleNamespace(time=now - 60, unbroken_since=0, drops={"overload": 1e6}),
        SimpleNamespace(time=now + 60, unbroken_since=now + 60, drops={"no_peer": 6, "too_big": 5}),
        SimpleNamespace(time=now + 61, unbroken_since=now + 60, drops={}),  # five times as long
    ]
    reports = report_drops(replies.__getitem__, SimpleNamespace(wireguard=[], ports=[]), history)
    assert [(report.name, report.per_second) for report in reports] == [
        ("no_peer", 1),
        ("overload", 0),
        ("bad_tag", 0),
        ("too_big", 0),
    ]


def test_a_clock_that_is_set_back_gives_no_point_a_negative_weight():
    reason = {"name": "no_peer", "explanation": "", "is_sampled": True, "samples": []}
    replies = {"drops": {"reasons": [reason]}, "status": {"drops": {"no_peer": 9}}}
    now = time.time()
    history = [
        SimpleNamespace(time=now + ahead, unbroken_since=now + 90, drops={"no_peer": rate})
        for ahead, rate in ((90, 4), (30, 6))
    ]
    (report,) = report_drops(replies.__getitem__, SimpleNamespace(wireguard=[], ports=[]), history)
    assert report.per_second == 5
