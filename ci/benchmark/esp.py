"""The SAs between wgload and a gateway. wgload has no IKE, so they are put in directly."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from benchmark.topology import RIG_WAN, TUNNEL_NET
from lab import addresses
from lab.gateway import Gateway
from lab.ipsec import IpsecTunnel
from lab.keys import text
from lab.wait import wait_for
from penstock.dataplane.client import DataplaneClient

# By wgload's name: the control socket's, and the lengths of the key and the integrity key.
ESP_CIPHERS = {
    "aes128gcm": ("aes-gcm", 20, 0),
    "aes256gcm": ("aes-gcm", 36, 0),
    "chacha20poly1305": ("chacha20-poly1305", 36, 0),
    "aes256cbc": ("aes-cbc", 32, 32),
}


class Sa(NamedTuple):
    spi: int
    key: bytes  # with its salt
    integrity_key: bytes

    @staticmethod
    def fresh(cipher: str, spi: int) -> "Sa":
        return Sa(spi, *map(secrets.token_bytes, ESP_CIPHERS[cipher][1:]))

    def __str__(self) -> str:
        return f"{self.spi}:{text(self.key + self.integrity_key)}"


class SaPair(NamedTuple):
    cipher: str
    inbound: Sa  # as the gateway sees it
    outbound: Sa

    def options(self) -> tuple[object, ...]:
        """wgload's."""
        return (
            "--cipher",
            self.cipher,
            "--to-gateway",
            self.inbound,
            "--from-gateway",
            self.outbound,
        )


def tunnel() -> IpsecTunnel:
    settings = {
        "initiate": False,
        "local_subnets": [addresses.LAN_PREFIX[4]],
        "remote_subnets": [TUNNEL_NET],
    }
    return IpsecTunnel(2, RIG_WAN, settings=settings)


@contextmanager
def _installed(gateway: Gateway, cipher: str, *, inbound: bool) -> Iterator[Sa]:
    client = DataplaneClient(gateway.state_dir)
    sa, own = Sa.fresh(cipher, client.request("spi.reserve")["spi"]), addresses.GATEWAY_WAN[4]
    name = {
        "tunnel": gateway.status()["ipsec"][0]["number"],
        "spi": sa.spi,
        "destination": own if inbound else RIG_WAN,
    }
    integrity = {"integrity": "hmac-sha256", "integrity_key": text(sa.integrity_key)}
    fields: dict[str, Any] = {
        "inbound": inbound,
        "source": RIG_WAN if inbound else own,
        "cipher": ESP_CIPHERS[cipher][0],
        "key": text(sa.key),
        **(integrity if sa.integrity_key else {}),
        "esn": False,
        "local": [{"first": "10.1.0.0", "last": "10.1.0.255"}],
        "remote": [{"first": "10.2.0.0", "last": "10.2.255.255"}],
        **dict.fromkeys(("rekey_seconds", "life_seconds", "rekey_bytes", "life_bytes"), 0),
    }
    client.request("sa.add", **name, **fields)
    yield sa
    client.request("sa.remove", **name)


@contextmanager
def installed(gateway: Gateway, cipher: str) -> Iterator[SaPair]:
    """In a running Penstock whose first IPsec tunnel is `tunnel()`."""
    # Attaching removes every SA.
    wait_for(lambda: gateway.status()["ike_attached"], "strongSwan to attach")
    with (
        _installed(gateway, cipher, inbound=True) as inbound,
        _installed(gateway, cipher, inbound=False) as outbound,
    ):
        yield SaPair(cipher, inbound, outbound)
