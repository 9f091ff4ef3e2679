"""Reads each kind of value as `wg` or `wg-quick` does, into what the document holds."""

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from penstock.config.keys import parse_key
from penstock.config.problems import quote
from penstock.config.values import HostAndPort, IPInterface, Prefix, TunnelAddress, prefix_text
from penstock.wgquick.report import Warnings, refuse
from penstock.wgquick.sections import Setting, without_spaces

ZERO_KEY = "A" * 43 + "="

_ENDPOINT: TypeAdapter[Any] = TypeAdapter(HostAndPort)
_PREFIX: TypeAdapter[Any] = TypeAdapter(Prefix)
_ADDRESS: TypeAdapter[Any] = TypeAdapter(TunnelAddress)
_MAX_16_BITS = 65535


def key(setting: Setting) -> str:
    text = _required(setting)
    try:
        canonical = parse_key(text)
    except ValueError as error:
        refuse(setting.line, setting.name, f"{error}; this has {len(text):,}")
    if canonical != text:
        refuse(setting.line, setting.name, "does not end as a key does: copy it again")
    return text


def listen_port(setting: Setting) -> int:
    """Zero leaves the choice to the system."""
    return _port(_required(setting), setting)


def keepalive(setting: Setting) -> int:
    text = _required(setting).lower()
    if text == "off":
        return 0
    if not re.fullmatch(r"[0-9]{1,20}", text) or int(text) > _MAX_16_BITS:
        refuse(setting.line, setting.name, f"must be `off`, or seconds from 0 to {_MAX_16_BITS}")
    return int(text)


def firewall_mark(setting: Setting) -> int:
    text = _required(setting).lower()
    if text == "off":
        return 0
    base = 16 if "x" in text else 10
    if not re.fullmatch(r"[0-9]{1,20}|0x[0-9a-f]{1,20}", text) or int(text, base) >> 32:
        refuse(setting.line, setting.name, "must be `off` or a number of 32 bits, such as 0x1b2c")
    return int(text, base)


def mtu(setting: Setting) -> int:
    # `ip` would read a leading zero as octal, which no one means.
    if not re.fullmatch(r"\+?([1-9][0-9]{0,8}|0x[0-9a-f]{1,7})", setting.value.lower()):
        refuse(setting.line, setting.name, "must be a whole number with no leading 0, such as 1420")
    return int(setting.value, 0)


def boolean(setting: Setting) -> bool:
    if setting.value.lower() not in ("true", "false"):
        refuse(setting.line, setting.name, "must be true or false")
    return setting.value.lower() == "true"


def addresses(setting: Setting, warnings: Warnings) -> Iterator[IPInterface]:
    for entry in re.finditer(r"[^,\s]+", setting.value):
        try:
            address = _ADDRESS.validate_python(entry[0])
        except ValidationError as error:
            if not _is_address(entry[0]):
                refuse(setting.line, setting.name, _cause(error))
            warnings.add(setting.line, setting.name, f"left out, because {_cause(error)}")
        else:
            yield address


def allowed_ips(setting: Setting, warnings: Warnings) -> Iterator[str]:
    for entry in _required(setting).removesuffix(",").split(","):
        address, slash, length = entry.partition("/")
        prefix = None
        if not slash or length.isdigit():  # the document also takes a netmask; `wg` does not
            with suppress(ValidationError):
                prefix = _PREFIX.validate_python(entry)
        if prefix is None:
            cause = "is not a prefix: write them with commas, as in 10.2.0.0/16, fd00:2::/48"
            refuse(setting.line, setting.name, f"{quote(entry)} {cause}")
        text = prefix_text(prefix)
        if text != entry and ipaddress.ip_address(address) != prefix.network_address:
            warnings.add(setting.line, setting.name, f"{entry} has host bits set: it means {text}")
        yield text


def endpoint(setting: Setting, warnings: Warnings) -> str | None:
    """None for one that `wg` takes, but that a gateway cannot send to."""
    text = _required(setting)
    host, _, port_text = text.rpartition(":")
    is_bracketed = host.startswith("[") and host.endswith("]")
    host = host[1:-1] if is_bracketed else host
    is_ipv6 = ":" in host
    if not (host and port_text) or "/" in text or (is_ipv6 and not _is_address(host)):
        cause = "must be a host and a port, as in vpn.example.net:51820 or [2001:db8::2]:51820"
        refuse(setting.line, setting.name, f"{quote(text)} {cause}")
    port = _port(port_text, setting)
    try:
        result = str(_ENDPOINT.validate_python(f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"))
    except ValidationError as error:
        if port and not _is_address(host):
            refuse(setting.line, setting.name, _cause(error))
        cause = f"left out, because Penstock cannot send to {quote(text)}; the peer must initiate"
        warnings.add(setting.line, setting.name, cause)
        return None
    if is_ipv6 and not is_bracketed:
        warnings.add(setting.line, setting.name, f"has no brackets, and is read as {result}")
    return result


def _required(setting: Setting) -> str:
    if not setting.value:
        refuse(setting.line, setting.name, "has no value")
    return without_spaces(setting.value)


def _port(text: str, setting: Setting) -> int:
    """A number, or a name from /etc/services."""
    if re.fullmatch(r"[a-z][a-z0-9-]{0,31}", text):
        with suppress(OSError):
            return socket.getservbyname(text, "udp")
    if not re.fullmatch(r"\+?[0-9]{1,20}", text) or int(text) > _MAX_16_BITS:
        refuse(setting.line, setting.name, f"{quote(text)} is not a port from 1 to {_MAX_16_BITS}")
    return int(text)


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_interface(text[:200])
    except ValueError:
        return False
    return True


def _cause(error: ValidationError) -> str:
    return str(error.errors()[0]["ctx"]["error"])
