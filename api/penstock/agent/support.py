"""What a valid document may ask for, but this version cannot do or would do in vain."""

from collections.abc import Iterator

from penstock.config.advice import Advice
from penstock.config.checks.ipsec import find_doubts
from penstock.config.model import Document
from penstock.config.problems import Problem
from penstock.dhcp import client as dhcp
from penstock.ipsec import charon
from penstock.ipsec.ike.connection import MAX_CHILDREN, subnets_by_child

SYSTEM_UNUSED = Advice(
    "system_unused",
    "system settings",
    "The system settings have no effect, as this machine is not the appliance.",
    "Remove them.",
)


def find_unsupported(document: Document) -> Iterator[Problem]:
    if any(tunnel.enabled for tunnel in document.ipsec) and (reason := charon.why_unavailable()):
        yield Problem(("ipsec",), reason)
    for index, tunnel in enumerate(document.ipsec):
        if (pairs := len(subnets_by_child(tunnel))) > MAX_CHILDREN:
            cause = f"makes {pairs:,} pairs of subnets; the limit is {MAX_CHILDREN}"
            yield Problem(("ipsec", index, "sa_per_subnet"), cause)
    for index, port in enumerate(document.ports):
        if port.dhcp and (reason := dhcp.why_unavailable()):
            yield Problem(("ports", index, "dhcp"), reason)


def outside_families(document: Document) -> set[int]:
    """The IP versions over which a peer can be reached."""
    ports = [port for port in document.ports if "outside" in port.zones]
    return {a.version for p in ports for a in p.addresses} | {4 for p in ports if p.dhcp}


def find_warnings(document: Document) -> Iterator[Advice]:
    if not document.ports:
        sentence = "There are no ports yet, so nothing is forwarded."
        yield Advice("no_ports", "ports", sentence, "Add an inside and an outside port.")
    elif (document.wireguard or document.ipsec) and not outside_families(document):
        sentence = "No outside port has an address, so no peer can be reached."
        yield Advice("no_outside_address", "ports", sentence, "Give one an address, or use DHCP.")
    yield from find_doubts(document)
