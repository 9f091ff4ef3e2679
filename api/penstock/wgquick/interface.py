"""From the [Interface] section to a tunnel's own fields."""

from typing import Any

from penstock.config.model import MAX_ADDRESSES, MAX_TUNNEL_MTU, MIN_IPV6_MTU, MIN_MTU, Tunnel
from penstock.config.problems import quote
from penstock.config.values import IPAddress, IPInterface
from penstock.wgquick import values
from penstock.wgquick.report import Warnings, refuse
from penstock.wgquick.sections import HOOKS, Section, Setting, warn_of_repeats

_MAIN_TABLE = ("", "auto", "main", "254")


def read_interface(
    section: Section, warnings: Warnings, free_port: int | None, *, routes_ipv6: bool
) -> dict[str, Any]:
    fields: dict[str, Any] = {"private_key": None, "listen_port": None}
    for setting in section.settings:
        if setting.name == "PrivateKey":
            fields["private_key"] = _private_key(setting)
        elif setting.name == "ListenPort":
            fields["listen_port"] = values.listen_port(setting) or None
        elif cause := _why_ignored(setting):
            warnings.add(setting.line, setting.name, cause)
    if not fields["private_key"]:
        cause = "is missing from [Interface]: add it, even if a hook loads it from a file"
        refuse(section.line, "PrivateKey", cause)
    if not fields["listen_port"]:
        default = Tunnel.model_fields["listen_port"].default
        port = f"the first free one, {free_port}" if free_port else f"Penstock's default, {default}"
        warnings.add(section.line, "ListenPort", f"none is chosen, so the tunnel gets {port}")
        fields["listen_port"] = free_port

    addresses = _addresses(section, warnings)
    fields["addresses"] = [str(address) for address in addresses]
    last = {setting.name: setting for setting in section.settings}
    if "MTU" in last and last["MTU"].value:
        has_ipv6 = routes_ipv6 or any(address.version == 6 for address in addresses)
        fields["mtu"] = _mtu(last["MTU"], MIN_IPV6_MTU if has_ipv6 else MIN_MTU, warnings)
    if "Table" in last and last["Table"].value.lower() == "off":
        fields["route_allowed_ips"] = False
    warn_of_repeats(section, warnings)
    return fields


def _private_key(setting: Setting) -> str:
    key = values.key(setting)
    if key == values.ZERO_KEY:
        refuse(setting.line, setting.name, "is all zeros, which `wg` takes for no key")
    return key


def _why_ignored(setting: Setting) -> str | None:
    """None if the setting is carried over, or asks for nothing."""
    name, value, _ = setting
    if name in HOOKS and value:
        # The command is not shown: hooks often hold keys and passwords.
        return "this hook is left out: Penstock never runs commands from a file"
    if name == "DNS" and value:
        return "left out: a tunnel does not change the gateway's name servers"
    if name == "FwMark" and values.firewall_mark(setting):
        return "left out: encrypted packets are routed by the outside zone, not by a mark"
    if name == "SaveConfig" and values.boolean(setting):
        return "left out: Penstock stores every change itself, and never writes to this file"
    if name == "Table" and value.lower() not in (*_MAIN_TABLE, "off"):
        return (
            f"there is no table {quote(value)}: allowed IPs become routes for the whole inside"
            " zone, unless you turn off “Route the peers' networks into the tunnel”"
        )
    return None


def _addresses(section: Section, warnings: Warnings) -> list[IPInterface]:
    found: dict[IPAddress, IPInterface] = {}
    count = 0
    for setting in section.settings:
        if setting.name != "Address":
            continue
        count += len(setting.value.replace(",", " ").split(maxsplit=MAX_ADDRESSES))
        if count > MAX_ADDRESSES:
            refuse(setting.line, setting.name, f"there are more than the limit of {MAX_ADDRESSES}")
        for address in values.addresses(setting, warnings):
            if (first := found.setdefault(address.ip, address)) != address:
                cause = f"{address} is left out, because the tunnel already has {first}"
                warnings.add(setting.line, setting.name, cause)
    return list(found.values())


def _mtu(setting: Setting, least: int, warnings: Warnings) -> int:
    asked = values.mtu(setting)
    mtu = min(max(asked, least), MAX_TUNNEL_MTU)
    if mtu != asked:
        tunnel = "a tunnel that carries IPv6" if least == MIN_IPV6_MTU else "a tunnel"
        cause = f"{asked} becomes {mtu}: {tunnel} takes {least} to {MAX_TUNNEL_MTU}"
        warnings.add(setting.line, setting.name, cause)
    return mtu
