"""The report. It is meant for a public issue, so it has no key, IP address, MAC or peer."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from penstock.views.status import BondMember

Json = dict[str, Any]
Verdict = Literal["ok", "note", "FAILED"]


@dataclass(frozen=True)
class Check:
    subject: str
    name: str
    verdict: Verdict
    detail: str


@dataclass(frozen=True)
class Report:
    facts: dict[str, object]
    checks: list[Check]


def passes(is_right: object) -> Verdict:
    return "ok" if is_right else "FAILED"


def machine_facts(inventory: Json, *, is_this_one: bool) -> dict[str, object]:
    return {
        "Linux": os.uname().release if is_this_one else None,
        "Processor": f"{inventory['cpu_model']}, {len(inventory['cores'])} threads",
        "NUMA nodes": len(inventory["nodes"]),
        "Crypto features": inventory["crypto_features"],
        "IOMMU": inventory["has_iommu"],
    }


def check_slot(subject: str, nic: Json) -> Iterator[Check]:
    said = [f"{nic['model']} ({nic['ids']})", f"firmware {nic['firmware'] or 'unknown'}"]
    if pcie := nic["pcie"]:
        said.append(f"PCIe {pcie['speed_gts']:g} GT/s x{pcie['width']}")
    yield Check(subject, "NIC", "note" if nic["findings"] else "ok", ", ".join(said))
    yield from (Check(subject, f["kind"], "note", f["text"]) for f in nic["findings"])


def _check_member(subject: str, member: BondMember) -> Check:
    fault = member.why_idle
    return Check(subject, "member", passes(not fault), f"{member.device}: {fault or member.state}")


def _check_bond(subject: str, members: list[BondMember]) -> Iterator[Check]:
    yield from (_check_member(subject, member) for member in members)
    if len({(m.lacp.partner_mac, m.lacp.partner_key) for m in members if m.lacp}) > 1:
        yield Check(subject, "LACP", "FAILED", "the members lead to different switches or groups")


def check_device(subject: str, port: Json) -> Iterator[Check]:
    """`port` is the status of any port on it."""
    nic = port.get("card") or {}
    members = [BondMember.model_validate(member) for member in port.get("members") or []]
    speed = f"up, {nic['speed_mbps'] / 1000:g} Gbit/s" if nic.get("speed_mbps") else "up"
    advice = "check the cable, and that the NIC supports its optic"
    down = f"down: {'no member is active' if members else advice}"
    yield Check(subject, "link", passes(port["link_up"]), speed if port["link_up"] else down)
    yield from _check_bond(subject, members)
    if not nic:
        return
    paths = [nic["rx_path"] or "not told", nic["tx_path"] or "not told"]
    driver = members[0].driver if members else nic["driver"]
    is_fast = driver != "net_i40e" or all(path.startswith("Vector") for path in paths)
    said = f"{driver}, {port['queues']} queues; receives: {paths[0]}; sends: {paths[1]}"
    yield Check(subject, "driver", passes(is_fast), said)
    counters = nic["counters"]
    names = ("rx_errors", "tx_errors", "rx_missed", "rx_no_buffer")
    counted = [f"{name} {counters[name]:,}" for name in names if counters[name]]
    errors = [f"{name} {n:,}" for name, n in nic["driver_counters"].items() if "error" in name]
    said = f"{counters['rx_packets']:,} in, {counters['tx_packets']:,} out"
    yield Check(
        subject, "counters", "note" if counted else "ok", ", ".join([said, *counted, *errors])
    )
