"""Checks of a gateway at work. They interrupt nothing."""

from collections.abc import Iterator
from typing import Any, Protocol

from penstock.errors import PenstockError
from penstock.selftest.report import (
    Check,
    Json,
    Report,
    check_device,
    check_slot,
    machine_facts,
    passes,
)

_MOST_NEIGHBOURS = 3
_SIZES = (46, 1420)


class Client(Protocol):
    """Of the gateway's API."""

    def get(self, path: str, **query: object) -> Any: ...

    def items(self, path: str) -> Iterator[Any]: ...

    def call(self, method: str, path: str, body: object = None, /) -> Any: ...


def check_gateway(api: Client, *, is_local: bool) -> Report:
    status, inventory, ports = api.get("status"), api.get("hardware"), api.get("ports")
    restarts = f"{status['dataplane_restarts']} restarts"
    said = restarts if status["healthy"] else "it is not running; `penstock status` says why"
    checks = [Check("gateway", "dataplane", passes(status["healthy"]), said)]
    neighbours = list(api.items("neighbours")) if status["healthy"] else []
    device_of = {port["name"]: port["device"] for port in ports}
    checked = set()
    for port in status["ports"]:
        name = port["name"]
        if (device := device_of.get(name, name)) not in checked:  # once, under its first port
            checked.add(device)
            for nic in inventory["nics"]:
                checks += check_slot(name, nic) if name == nic["port"] else ()
            checks += check_device(name, port)
        checks.append(_check_echo(api, name, [n for n in neighbours if n["port"] == name]))
    if any(port["ipsec_offload"] for port in ports):
        checks += _check_offload(api)
    checks += _check_rates(api)
    own = {
        "Penstock": status["version"],
        "Threads": status["placement"],
        "Crypto": status["crypto"],
    }
    return Report(own | machine_facts(inventory, is_this_one=is_local), checks)


def _check_echo(api: Client, port: str, neighbours: list[Json]) -> Check:
    """A host may ignore pings, so silence is no failure."""
    known = [n for n in neighbours if n["mac"]][:_MOST_NEIGHBOURS]
    for neighbour in known:
        question = {"address": neighbour["address"], "interface": port}
        result = api.call("POST", "diagnostics/ping", question)
        if times := [ms for ms in result["times_ms"] if ms is not None]:
            said = (
                f"{len(times)} of {result['sent']} pings answered, the slowest in {max(times):g} ms"
            )
            return Check(port, "echo", "ok" if len(times) == result["sent"] else "note", said)
    return Check(port, "echo", "note", "no neighbour answers" if known else "no neighbour is known")


def _check_offload(api: Client) -> Iterator[Check]:
    children = [child for tunnel in api.items("ipsec") for child in tunnel["state"]["children"]]
    on_nics = sum(bool(child["offloaded_to"]) for child in children)
    said = f"{on_nics} of {len(children)} pairs of SAs are on a NIC"
    yield Check("IPsec", "offload", "ok" if on_nics else "note", said)
    for reason in sorted({child["in_software_because"] for child in children} - {None}):
        yield Check("IPsec", "offload", "note", reason)


def _check_rates(api: Client) -> Iterator[Check]:
    for size in _SIZES:
        try:
            yield Check("gateway", "predicted", "ok", api.get("capacity", size=size)["summary"])
        except PenstockError as error:
            yield Check("gateway", "predicted", "note", str(error))
            return
