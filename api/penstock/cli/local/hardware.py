"""`penstock hardware`."""

from collections.abc import Iterator
from itertools import groupby

import click

from penstock.cli.output import facts, size, table
from penstock.cli.session import Json, Session, uses_gateway


@click.command()
@uses_gateway
def hardware(session: Session) -> None:
    """Show cores, hugepages and NICs.

    Each NIC comes with what holds it back, and with the reason if it cannot be a pci: port.
    """
    session.show(session.api.get("hardware"), inventory_lines)


def inventory_lines(inventory: Json) -> Iterator[str]:
    cores = inventory["cores"]
    physical = {min([core["id"], *core["siblings"]]) for core in cores}
    yield from facts(
        {
            "Processor": inventory["cpu_model"],
            "Sockets": len(inventory["sockets"]),
            "Cores": f"{len(physical)}, with {len(cores)} threads",
            "Crypto features": inventory["crypto_features"],
            "IOMMU": inventory["has_iommu"],
            "Automatic plan": inventory["plan"]["summary"],
        }
    )
    nodes = inventory["nodes"]
    pools = ({"node": node["id"]} | pool for node in nodes for pool in node["hugepages"])
    yield from ["", *table(map(_node_row, nodes), "There are no NUMA nodes.")]
    yield from ["", *table(map(_pool_row, pools), "This kernel has no hugepages.")]
    for nic in inventory["nics"]:
        yield from ["", *_nic_lines(nic)]
    if not inventory["nics"]:
        yield from ["", "There are no NICs on PCI."]


def _ranges(numbers: list[int]) -> str:
    """As Linux writes them: 0-3,8-11."""
    grouped = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in run] for _, run in grouped]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _node_row(node: Json) -> Json:
    memory = size(node["memory_mib"] << 20)
    return {"node": node["id"], "memory": memory, "cores": _ranges(node["cores"]) or None}


def _pool_row(pool: Json) -> Json:
    counts = {name: pool[name] for name in ("total", "free", "reserved", "needed")}
    return {"hugepages": pool["size"], "node": pool["node"]} | counts


def _pcie(link: Json | None) -> str | None:
    return f"{link['speed_gts']:g} GT/s x{link['width']}" if link else None


def _link(nic: Json) -> str:
    if nic["link_up"] is None:
        return f"unknown: {nic['link_unknown_because']}"
    if not nic["link_up"]:
        return "down"
    return f"up, {nic['speed_mbps'] / 1000:g} Gbit/s" if nic["speed_mbps"] else "up"


def _nic_lines(nic: Json) -> Iterator[str]:
    slot, best = _pcie(nic["pcie"]), _pcie(nic["pcie_best"])
    details = {
        "Port": nic["port"],
        "Interface": nic["interface"],
        "Used by the host": nic["is_management"] or None,
        "MAC": nic["mac"],
        "Driver": nic["driver"] or "none",
        "Firmware": nic["firmware"],
        "Link": _link(nic),
        "PCIe": f"{slot}; the NIC can do {best}" if slot and best and slot != best else slot,
        "NUMA node": nic["node"],
        "IOMMU group": nic["iommu_group"],
        "Cannot be a pci: port": nic["refusal"],
    }
    yield f"pci:{nic['address']}  {nic['model']}"
    yield from (f"  {line}" for line in facts(details))
    yield from (f"  Warning: {finding['text']}" for finding in nic["findings"])
