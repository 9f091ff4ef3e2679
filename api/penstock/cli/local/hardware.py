"""`penstock hardware`."""

from collections.abc import Iterator, Sequence

import click

from penstock.cli.output import facts, first_few, link_text, ranges, size, table
from penstock.cli.session import Json, Session, uses_gateway


@click.command()
@uses_gateway
def hardware(session: Session) -> None:
    """Show cores, hugepages and NICs.

    Each NIC comes with what holds it back, and with the reason if it cannot be a pci: port.
    """
    inventory = session.api.get("hardware")
    session.show(
        inventory, lambda found: inventory_lines(found, session.api.get("status")["ports"])
    )


def inventory_lines(inventory: Json, ports: Sequence[Json] = ()) -> Iterator[str]:
    """`ports` are those of a running gateway's status."""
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
    yield from ["", *table(map(_domain_row, inventory["l3_domains"]), "There are no L3 domains.")]
    yield from ["", *table(map(_pool_row, pools), "This kernel has no hugepages.")]
    for nic in inventory["nics"]:
        yield from ["", *_nic_lines(nic, ports)]
    if not inventory["nics"]:
        yield from ["", "There are no NICs on PCI."]


def _node_row(node: Json) -> Json:
    memory = size(node["memory_mib"] << 20)
    return {"node": node["id"], "memory": memory, "cores": ",".join(ranges(node["cores"])) or None}


def _domain_row(domain: Json) -> Json:
    cache = size(domain["cache_kib"] << 10) if domain["cache_kib"] else "unknown"
    cores = ",".join(ranges(domain["cores"]))
    return {"L3 domain": domain["id"], "node": domain["node"], "cache": cache, "cores": cores}


def _pool_row(pool: Json) -> Json:
    counts = {name: pool[name] for name in ("total", "free", "reserved", "needed")}
    return {"hugepages": pool["size"], "node": pool["node"]} | counts


def _pcie(link: Json | None) -> str | None:
    return f"{link['speed_gts']:g} GT/s x{link['width']}" if link else None


def _link(nic: Json) -> str:
    if nic["link_up"] is None:
        return f"unknown: {nic['link_unknown_because']}"
    return link_text(nic["link_up"], nic["speed_mbps"])


def _nic_lines(nic: Json, ports: Sequence[Json]) -> Iterator[str]:
    names, device = set(nic["ports"]), f"pci:{nic['address']}"
    own = [port for port in ports if port["name"] in names]
    states = [
        m["state"] for port in own[:1] for m in port["members"] or () if m["device"] == device
    ]
    slot, best = _pcie(nic["pcie"]), _pcie(nic["pcie_best"])
    details = {
        "Ports" if len(nic["ports"]) > 1 else "Port": first_few(nic["ports"]) or None,
        "VLANs": first_few(ranges(p["vlan"] for p in own if p["vlan"])) or None,
        "Member of": nic["bond"] and ", ".join([f"bond {nic['bond']}", *states]),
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
