"""Checks of two spare NICs that a cable joins. They are taken from Linux meanwhile."""

import fcntl
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from penstock.config.load import validate
from penstock.config.model import Document
from penstock.config.problems import ConfigError
from penstock.errors import PenstockError
from penstock.hardware.machine import Machine
from penstock.host.devices import read_claims
from penstock.release import VERSION
from penstock.selftest.report import (
    Check,
    Json,
    Report,
    check_device,
    check_slot,
    machine_facts,
    passes,
)
from penstock.supervision.process import find_penstockd

_RECORDS = Path("/run/penstock-selftest")  # so that a run gives back what a killed one took
_LONGEST_SECONDS = 600
_ETHERNET_OVERHEAD = 24  # the checksum, the preamble and the gap


def check_cable(devices: tuple[str, str], mtu: int, *, no_iommu: bool) -> Report:
    document = _document(devices, mtu, no_iommu)
    with _alone():
        machine = Machine(_RECORDS)
        inventory = machine.inventory(document).model_dump()
        nics = {nic["port"]: nic for nic in inventory["nics"] if nic["port"]}
        if problems := machine.find_problems(document):
            raise PenstockError("\n".join(f"{problem.cause}." for problem in problems))
        if used := read_claims().keys() & {nic["interface"] for nic in nics.values()}:
            raise PenstockError(f"{min(used)} is a gateway's port: stop it, or remove the port.")
        try:
            results = _run(machine, document, mtu)
        finally:
            machine.release()
    checks: list[Check] = []
    for port, result in zip(document.ports, results, strict=True):
        subject = port.device.name
        checks += [*check_slot(subject, nics[port.name]), *judge(subject, result)]
    facts = machine_facts(inventory, is_this_one=True)
    return Report({"Penstock": VERSION, **facts}, checks)


@contextmanager
def _alone() -> Iterator[None]:
    _RECORDS.mkdir(0o700, exist_ok=True)
    lock = os.open(_RECORDS, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _document(devices: tuple[str, str], mtu: int, no_iommu: bool) -> Document:
    ports = [
        {"name": name, "zone": "inside", "device": device, "mtu": mtu}
        for name, device in zip(("first", "second"), devices, strict=True)
    ]
    dataplane = {"mode": "single", "no_iommu": no_iommu}
    try:
        document = validate({"version": 1, "dataplane": dataplane, "ports": ports})
    except ConfigError as error:
        raise PenstockError(f"--cable: {error.problems[0].cause}.") from None
    if any(port.device.kind != "pci" for port in document.ports):
        raise PenstockError("--cable takes two NICs as pci:ADDRESS; see `penstock hardware`.")
    return document


def _run(machine: Machine, document: Document, mtu: int) -> list[Json]:
    program, placement = Path(find_penstockd()).with_name("penstock-cable"), machine.place(document)
    provision = machine.prepare(document, placement)
    plan = provision.start_fields | {
        "devices": [str(port.device) for port in document.ports],
        "macs": list(provision.macs.values()),
        "mtu": mtu,
        "core": placement.cores[0],
    }
    try:
        said = subprocess.run(
            [program, json.dumps(plan)],
            capture_output=True,
            text=True,
            timeout=_LONGEST_SECONDS,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise PenstockError(f"The NICs could not be tried:\n{error.stderr.strip()}") from None
    except subprocess.TimeoutExpired:
        raise PenstockError("The NICs' driver hung.") from None
    return list(json.loads(said.splitlines()[-1]))


def judge(subject: str, result: Json) -> Iterator[Check]:
    """How a port received what the other sent."""
    yield from check_device(subject, result)
    if "loads" not in result:
        return
    if not result["loads"]:
        yield Check(subject, "cable", "FAILED", "nothing arrives: join the two NICs directly")
        return
    yield Check(subject, "lone frame", passes(result["lone"]), "as a ping or a handshake comes")
    yield Check(subject, "multicast", passes(result["multicast"]), "IPv6 needs it")
    if result.get("card", {}).get("interrupts"):
        yield Check(subject, "interrupt", passes(result["wakes"]), "it wakes a sleeping core")
    if result["queues"] > 1:
        used = result["loads"][0]["queues"]
        yield Check(subject, "RSS", passes(used > 1), f"{used} of {result['queues']} queues used")
    yield from (_judge_load(subject, load) for load in result["loads"])


def _judge_load(subject: str, load: Json) -> Check:
    mpps = load["arrived"] / load["seconds"] / 1e6
    gbps = mpps * (load["frame"] + _ETHERNET_OVERHEAD) * 8 / 1000
    counts = {
        "lost": max(load["sent"] - load["arrived"], 0),
        "repeated": max(load["arrived"] - load["sent"], 0),
        "damaged": load["damaged"],
        "reordered": load["reordered"],
    }
    faults = [f"{count:,} {fault}" for fault, count in counts.items() if count]
    said = ", ".join([f"{load['sent']:,} sent", *faults, f"{mpps:.3g} Mpps, {gbps:.3g} Gbit/s"])
    return Check(subject, f"{load['frame']} bytes", passes(load["sent"] and not faults), said)
