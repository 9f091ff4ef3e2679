"""The scheme, host and port by which the gateway is reached. They are the client's text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address

from penstock.app.context import Visit
from penstock.config.values import IPAddress, with_port

_PORTS = {"http": 80, "https": 443}
_URL = re.compile(
    r"""(?:(?P<scheme>https?)://)?
        (?: \[ (?P<ipv6>[0-9a-f:.]{2,45}) \] | (?P<name>[\w-]{1,63}(?:\.[\w-]{1,63}){0,126}\.?) )
        (?::(?P<port>[0-9]{1,5}))? (?:/|/metrics)?""",
    re.VERBOSE | re.ASCII,
)


def _as_address(host: str) -> IPAddress | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


@dataclass(frozen=True)
class Origin:
    scheme: str
    host: str
    port: int

    @property
    def target(self) -> str:
        return with_port(self.host, self.port)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.target}"

    def is_named_by(self, names: Iterable[str]) -> bool:
        """A certificate's, by RFC 9525: a wildcard stands for one whole label, on the left."""
        if address := _as_address(self.host):
            return address in map(_as_address, names)
        host = self.host.removesuffix(".")
        return bool({host, "*." + host.partition(".")[2]} & {name.lower() for name in names})


def parse_origin(text: str, usual_scheme: str) -> Origin | None:
    if not (match := _URL.fullmatch(text.strip().lower())):
        return None
    scheme, host = match["scheme"] or usual_scheme, match["ipv6"] or match["name"]
    port = int(match["port"] or _PORTS[scheme])
    if not 0 < port < 1 << 16 or (match["ipv6"] and not isinstance(_as_address(host), IPv6Address)):
        return None
    return Origin(scheme, host, port)


def own_scheme(visit: Visit) -> str:
    return "https" if visit.services.self_signed else "http"


def origin_of(visit: Visit, host_header: str | None) -> Origin:
    """That of this request; on the local socket, or with no usable header, where it listens."""
    scheme = own_scheme(visit)
    is_usable = visit.server and host_header and "/" not in host_header
    if is_usable and (origin := parse_origin(str(host_header), scheme)):
        return origin
    host, port = visit.services.listens_at
    loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    return Origin(scheme, visit.server or loopback.get(host, host), port)
