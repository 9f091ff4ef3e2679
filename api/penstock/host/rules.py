"""The policy rules that lead Linux's own packets to the zones' tables; see docs/linux.md.

Each gateway in a namespace holds a slot, which fixes its table ids and its rules' priorities.
So whoever holds a slot can remove what a crash left in it, with no record of what that was.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any, NamedTuple

from penstock.config.blocks import block_of, block_text, host_block, length_of, make_block
from penstock.config.checks.ipsec import IKE_PORTS
from penstock.config.model import IpsecConnection, PortZone, Zone
from penstock.config.topology import Interface
from penstock.host.commands import PROTOCOL, ip_each, ip_json
from penstock.host.route_plan import LONGEST_DEFAULT, RoutePlan

SLOTS = 64
_PRIORITIES_PER_SLOT = 10
_FIRST_TABLE = 770_000
_MAIN_TABLE = 254
# Three bands of priorities. The main table's own rule is at 32766.
_BOUND, _BEFORE_MAIN, _AFTER_MAIN = 2_000, 32_000, 33_000
_UDP = 17
_ACTIONS = {"6": "blackhole", "7": "unreachable"}

# A priority, and the other words of an `ip rule` command in the order that `_words` gives them.
Rule = tuple[int, tuple[str, ...]]


@dataclass(frozen=True)
class Slot:
    number: int

    @property
    def tables(self) -> dict[Zone, int]:
        inside = _FIRST_TABLE + 2 * self.number
        return {"inside": inside, "outside": inside + 1}

    @property
    def backstop_table(self) -> int:
        return _FIRST_TABLE + 2 * SLOTS + self.number

    @property
    def table_ids(self) -> list[int]:
        return [*self.tables.values(), self.backstop_table]

    @property
    def lock_name(self) -> str:
        return f"slot/{self.number}"


class RouteFacts(NamedTuple):
    """All that a family's rules take from the peers and routes."""

    has_outside_default: bool
    has_any: bool
    hidden_subnets: list[str]


def route_facts(family: int, plan: RoutePlan) -> RouteFacts:
    everything = make_block(family, 0, 0)
    has_any = any(plan.has_route_within(zone, everything) for zone in plan.tables)
    return RouteFacts(everything in plan.tables["outside"], has_any, _hidden_subnets(family, plan))


def plan_rules(
    family: int,
    slot: Slot,
    plan: RoutePlan,
    devices: Iterable[str] = (),
    ipsec: Collection[IpsecConnection] = (),
) -> set[Rule]:
    """The rules for `devices` hold even if their nftables tables are flushed."""
    interfaces, facts = plan.destinations.interfaces, route_facts(family, plan)
    texts = _bound_rules(family, slot, interfaces, IKE_PORTS if ipsec else ())
    if not facts.has_outside_default:
        texts += _protected_address_rules(family, slot, interfaces, ipsec)
    if facts.has_any:
        texts += _sourceless_rules(family, slot, facts.hidden_subnets)
    first = _BOUND + slot.number * _PRIORITIES_PER_SLOT
    return in_slot(slot, texts) | {(first, ("iif", device, "blackhole")) for device in devices}


def in_slot(slot: Slot, texts: Iterable[tuple[int, str]]) -> set[Rule]:
    offset = slot.number * _PRIORITIES_PER_SLOT
    return {(priority + offset, tuple(text.split())) for priority, text in texts}


def _bound_rules(
    family: int, slot: Slot, interfaces: list[Interface], ike_ports: Collection[int]
) -> list[tuple[int, str]]:
    """A packet tied to an interface, by device or by address, has its zone's table and no other."""
    rules = []
    for interface in interfaces:
        rules += by_name(slot, interface.name, interface.zone)
        for address in (a.ip for a in interface.routable_addresses if a.version == family):
            selector = f"from {block_text(host_block(address))} iif lo"
            if interface.zone != "both":
                rules += _confining(slot, selector, interface.zone)
                continue
            # IKE must not follow a wide prefix into the tunnel that it negotiates.
            for port in ike_ports:
                rules += _confining(slot, f"{selector} ipproto {_UDP} sport {port}", "outside")
            rules += _one_armed(family, slot, selector, "inside")
        if interface.zone == "both":
            rules += _one_armed(family, slot, f"oif {interface.name}", "outside")
    return rules


def by_name(slot: Slot, name: str, zone: PortZone) -> list[tuple[int, str]]:
    """Those that name an interface, and are the same in both families."""
    confining = [] if zone == "both" else _confining(slot, f"oif {name}", zone)
    return [(_BOUND, f"iif {name} blackhole"), *confining]


def _one_armed(family: int, slot: Slot, selector: str, last: Zone) -> list[tuple[int, str]]:
    """Cleartext, which the port's default route must not take from a tunnel that lacks its routes.
    That route is always in the outside table, and in the inside one unless it has given way."""
    specific = f"suppress_prefixlength {LONGEST_DEFAULT[family]}"
    return [
        (_BOUND + 4, f"{selector} lookup {slot.tables['inside']} {specific}"),
        (_BOUND + 5, f"{selector} lookup {slot.backstop_table}"),
        (_BOUND + 6, f"{selector} lookup {slot.tables[last]}"),
        (_BOUND + 7, f"{selector} unreachable"),
    ]


def _confining(slot: Slot, selector: str, zone: Zone) -> list[tuple[int, str]]:
    return [
        (_BOUND + 1, f"{selector} lookup {slot.tables[zone]}"),
        (_BOUND + 3, f"{selector} unreachable"),
    ]


def _protected_address_rules(
    family: int, slot: Slot, interfaces: list[Interface], ipsec: Iterable[IpsecConnection]
) -> list[tuple[int, str]]:
    """For an outside address in a tunnel's local subnets. Where an outside route leads to the
    remote subnet, the dataplane turns its packets into the tunnel; these are for the rest."""
    outside = [a.ip for i in interfaces if i.zone == "outside" for a in i.routable_addresses]
    inside = slot.tables["inside"]
    return [
        (_BOUND + 2, f"from {_prefix(address)} to {_prefix(remote)} iif lo lookup {inside}")
        for tunnel in ipsec
        for address in outside
        if address.version == family and any(address in local for local in tunnel.local_subnets)
        for remote in tunnel.remote_subnets
        if remote.version == family and remote.prefixlen > LONGEST_DEFAULT[family]
    ]


def _sourceless_rules(family: int, slot: Slot, hidden: list[str]) -> list[tuple[int, str]]:
    """For a socket that has no source address yet. The route found gives it one."""
    inside, outside = slot.tables["inside"], slot.tables["outside"]
    specific = f"suppress_prefixlength {LONGEST_DEFAULT[family]}"
    bands = {
        _BEFORE_MAIN: [
            (1, f"iif lo lookup {_MAIN_TABLE} suppress_prefixlength 0"),
            *((2, f"to {subnet} iif lo lookup {outside}") for subnet in hidden),
            (3, f"iif lo lookup {inside} {specific}"),
            (4, f"iif lo lookup {outside} {specific}"),
            (5, f"iif lo lookup {slot.backstop_table}"),
        ],
        _AFTER_MAIN: [(1, f"iif lo lookup {inside}"), (2, f"iif lo lookup {outside}")],
    }
    selector = "from 0.0.0.0/32" if family == 4 else ""
    rules = []
    for band, steps in bands.items():
        rules += [(band + step, f"{selector} {action}") for step, action in steps]
        if family == 6:
            # No IPv6 rule matches the lack of a source, so every packet with one jumps past.
            end = band + _PRIORITIES_PER_SLOT - 1
            jump = f"goto {end + slot.number * _PRIORITIES_PER_SLOT}"
            rules += [(end, "nop"), (band, f"from ::/1 {jump}"), (band, f"from 8000::/1 {jump}")]
    return rules


def _hidden_subnets(family: int, plan: RoutePlan) -> list[str]:
    """Outside subnets that a wider inside route, such as 10.0.0.0/8, would otherwise win."""
    inside = plan.destinations.tables["inside"]
    ports = (i for i in plan.destinations.interfaces if i.zone == "outside")
    return [
        block_text(subnet)
        for subnet in (block_of(s) for port in ports for s in port.subnets if s.version == family)
        if any(length_of(holder) > LONGEST_DEFAULT[family] for holder in inside.holders(subnet))
        and not plan.has_route_within("inside", subnet)
    ]


def _prefix(text: Any) -> str:
    return block_text(block_of(ip_network(text)))


def _words(rule: dict[str, Any]) -> tuple[str, ...]:
    words: list[object] = []
    for word, key in (("from", "src"), ("to", "dst")):
        if (address := rule.get(key, "all")) != "all":
            length = rule.get(f"{key}len")
            words += word, _prefix(f"{address}/{length}" if length else address)
    if "ipproto" in rule:
        rule = rule | {"ipproto": rule["ipproto"].removeprefix("ipproto-")}
    for word, key in (
        *((name, name) for name in ("iif", "oif", "ipproto", "sport", "goto")),
        ("lookup", "table"),
        ("suppress_prefixlength", "suppress_prefixlen"),
    ):
        words += (word, rule[key]) if key in rule else ()
    words += ["nop"] if "nop" in rule else [_ACTIONS[a]] if (a := rule.get("action")) else []
    return tuple(map(str, words))


def read_rules(family: int) -> dict[Slot, set[Rule]]:
    found: dict[Slot, set[Rule]] = {}
    for rule in ip_json(f"-{family}", "-details", "-Numeric", "rule", "show"):
        for band in (_BOUND, _BEFORE_MAIN, _AFTER_MAIN):
            number = (rule["priority"] - band) // _PRIORITIES_PER_SLOT
            if 0 <= number < SLOTS and rule.get("protocol") == str(PROTOCOL):
                found.setdefault(Slot(number), set()).add((rule["priority"], _words(rule)))
    return found


def add_rules(family: int, rules: Iterable[Rule]) -> None:
    _run("add", family, sorted(rules, key=_rank))


def remove_rules(family: int, rules: Iterable[Rule]) -> None:
    _run("delete", family, sorted(rules, key=_rank, reverse=True))


def _rank(rule: Rule) -> tuple[int, Rule]:
    """An IPv6 jump needs its target, and must be there while the rules that it jumps over are."""
    return (rule[0] + 1) % _PRIORITIES_PER_SLOT, rule


def _run(verb: str, family: int, rules: list[Rule]) -> None:
    own = "protocol", str(PROTOCOL)
    ip_each([["rule", verb, "priority", str(at), *own, *words] for at, words in rules], family)
