"""Rules for IPsec tunnels. Those that they share with WireGuard's are in `checks`."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address, ip_interface
from typing import Any

from penstock.config.advice import Advice
from penstock.config.blame import UnmetNeed
from penstock.config.certificates import holder_of, is_key_of
from penstock.config.model import Document, IpsecConnection
from penstock.config.prefixes.outside import Outside
from penstock.config.problems import Location, Problem, between, clash, quote
from penstock.config.sharing import differing_slices
from penstock.config.topology import Interface, is_link_scoped
from penstock.config.values import IPAddress

IKE_PORTS = (500, 4500)
MAX_IDENTITY_BYTES = 160  # strongSwan cuts one short at 512 characters, and may need it in hex

Faults = Iterator[tuple[str, str]]  # each a field and a cause


def find_faults(document: Document, previous: Document | None) -> Iterator[Problem]:
    """What is wrong with a tunnel, whatever else the document holds. `previous` is valid."""
    _, span = differing_slices(previous.ipsec if previous else [], document.ipsec)
    for index, tunnel in enumerate(document.ipsec[span], span.start):
        for check in (_authentication, _identities, _ends, _subnets):
            yield from (Problem(("ipsec", index, field), cause) for field, cause in check(tunnel))


def find_clashes(document: Document, interfaces: list[Interface]) -> Iterator[Problem]:
    if not document.ipsec:
        return
    for index, tunnel in enumerate(document.wireguard):
        if tunnel.listen_port in IKE_PORTS:
            cause = (
                f"tunnel '{tunnel.name}' listens on {tunnel.listen_port}, which IPsec tunnel"
                f" '{document.ipsec[0].name}' needs for IKE"
            )
            yield between(cause, ("wireguard", index, "listen_port"), ("ipsec", 0))
    yield from _own_addresses(document, interfaces)
    yield from _lookalikes(document, Outside(document))


def find_doubts(document: Document) -> Iterator[Advice]:
    """Warnings, of what is valid but seldom meant."""
    for tunnel in document.ipsec:
        if tunnel.psk and (key := tunnel.psk.get_secret_value()) != key.strip():
            yield Advice(
                "spaced_key",
                tunnel.name,
                f"The pre-shared key of IPsec tunnel '{tunnel.name}' begins or ends with a space.",
                "Remove it, unless the far end's key has it too.",
            )


def is_pattern(identity: str) -> bool:
    """Whether strongSwan takes it to stand for many."""
    return "*" in identity or identity in ("%any", "%any6", "0.0.0.0", "::", "0::0")


def _authentication(tunnel: IpsecConnection) -> Faults:
    parts = {
        "certificate": tunnel.certificate,
        "private_key": tunnel.private_key,
        "remote_ca": tunnel.remote_ca,
    }
    given = [name for name, value in parts.items() if value]
    if tunnel.psk:
        if given:
            yield given[0], "cannot go with `psk`: give a pre-shared key or certificates, not both"
    elif not given:
        yield "psk", "is required, or else `certificate`, `private_key` and `remote_ca`"
    elif not (tunnel.certificate and tunnel.private_key and tunnel.remote_ca):
        yield from ((name, f"is required with `{given[0]}`") for name in parts if name not in given)
    elif not is_key_of(tunnel.certificate, tunnel.private_key.get_secret_value()):
        subject = quote(holder_of(tunnel.certificate).subject)
        yield "private_key", f"is not the key of `certificate`, which is for {subject}"
    elif tunnel.local_id and "=" not in tunnel.local_id:
        # strongSwan would put the subject in its place, unasked.
        names = holder_of(tunnel.certificate).other_names
        if _comparable(tunnel.local_id) not in map(_comparable, names):
            known = f", or give {' or '.join(map(quote, names[:3]))}" if names else ""
            yield "local_id", f"is not a name in `certificate`: leave it out for the subject{known}"


def _identities(tunnel: IpsecConnection) -> Faults:
    for field, identity in (("local_id", tunnel.local_id), ("remote_id", tunnel.remote_id)):
        if identity and len(identity.encode()) > MAX_IDENTITY_BYTES:
            yield field, f"is too long: it may take {MAX_IDENTITY_BYTES} bytes in UTF-8"
    if tunnel.local_id and is_pattern(tunnel.local_id):
        yield "local_id", "must be one identity, not a pattern; leave it out for our address"


def _ends(tunnel: IpsecConnection) -> Faults:
    remote, local = tunnel.remote, tunnel.local_address
    if remote is None and not tunnel.remote_id:
        yield (
            "remote",
            "is required, or else `remote_id`, by which an initiator is known",
        )
    for field, address in (("remote", remote), ("local_address", local)):
        if isinstance(address, IPAddress) and (address.is_loopback or is_link_scoped(address)):
            kind = "loopback" if address.is_loopback else "link-local"
            yield field, f"{address} is a {kind} address, which cannot be a tunnel's end"
    if local and isinstance(remote, IPAddress) and local.version != remote.version:
        yield "local_address", f"{local} is IPv{local.version}, but {remote} is IPv{remote.version}"


def _subnets(tunnel: IpsecConnection) -> Faults:
    sides = {"local_subnets": tunnel.local_subnets, "remote_subnets": tunnel.remote_subnets}
    if not all(sides.values()):
        cause = "needs at least one subnet, such as 10.1.0.0/24, or 0.0.0.0/0 for all"
        yield from ((field, cause) for field, subnets in sides.items() if not subnets)
        return
    for field, other in zip(sides, reversed(sides), strict=True):
        families = {subnet.version for subnet in sides[other]}
        if lone := next((s for s in sides[field] if s.version not in families), None):
            yield field, f"{lone} could carry nothing, as `{other}` has no IPv{lone.version} subnet"


def _own_addresses(document: Document, interfaces: list[Interface]) -> Iterator[Problem]:
    owners = {address.ip: i for i in interfaces for address in i.addresses}
    has_lease = any(port.dhcp for port in document.ports)
    for index, tunnel in enumerate(document.ipsec):
        if isinstance(tunnel.remote, IPAddress) and (owner := owners.get(tunnel.remote)):
            cause = f"{tunnel.remote} is the gateway's own address on {owner}: give the far end's"
            taken = f"{tunnel.remote} is the far end of IPsec tunnel '{tunnel.name}'"
            yield clash(
                Problem(("ipsec", index, "remote"), cause),
                Problem((*owner.location, "addresses"), taken),
            )
        if not (local := tunnel.local_address):
            continue
        owner = owners.get(local)
        is_outside = "outside" in owner.zones if owner else has_lease and local.version == 4
        if not is_outside:
            yield _not_outside(local, tunnel.name, ("ipsec", index, "local_address"))


def _not_outside(local: IPAddress, tunnel: str, location: Location) -> Problem:
    def has_it(port: dict[str, Any]) -> bool:
        may_lease = port.get("dhcp") and local.version == 4
        own = (ip_interface(address).ip for address in port["addresses"])
        return port.get("zone") in ("outside", "both") and bool(may_lease or local in own)

    return UnmetNeed(
        location,
        f"{local} is not the address of an outside port, as IPsec tunnel '{tunnel}' needs; behind"
        " NAT, the public address goes in `local_id`",
        dependant=f"IPsec tunnel '{tunnel}'",
        purpose=f"to send from {local}",
        is_met_by=has_it,
    )


def _comparable(identity: str) -> str:
    with suppress(ValueError):
        return str(ip_address(identity))
    return identity.removeprefix("@").replace(", ", ",").casefold()


def _lookalikes(document: Document, outside: Outside) -> Iterator[Problem]:
    """IKE finds a tunnel by its addresses and identities, and a key by the identities alone."""
    seen: dict[tuple[str, str], list[tuple[Location, IpsecConnection]]] = {}
    for index, tunnel in enumerate(document.ipsec):
        theirs = tunnel.remote_id or str(tunnel.remote)
        subject = tunnel.certificate and holder_of(tunnel.certificate).subject
        ours = tunnel.local_id or subject or str(outside.address_for(tunnel))
        alike = seen.setdefault((_comparable(ours), _comparable(theirs)), [])
        here = ("ipsec", index, "remote_id" if tunnel.remote_id else "remote")
        for there, other in alike:
            if not _have_other_ends(tunnel, other):
                advice = "put all subnets in one tunnel, or give each its own identities"
            elif tunnel.psk and other.psk and tunnel.psk != other.psk:
                advice = "give both the same `psk`, or each its own identities"
            else:
                continue
            cause = (
                f"IPsec tunnels '{other.name}' and '{tunnel.name}' cannot be told apart, as both"
                f" know the far end as {quote(theirs)}: {advice}"
            )
            yield between(cause, here, there)
            break
        alike.append((here, tunnel))


def _have_other_ends(one: IpsecConnection, other: IpsecConnection) -> bool:
    ends = ((one.remote, other.remote), (one.local_address, other.local_address))
    return any(first and second and first != second for first, second in ends)
