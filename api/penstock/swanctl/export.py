"""The file with which stock strongSwan is the far side of a tunnel."""

from collections.abc import Iterator
from dataclasses import dataclass

from penstock.config.algorithms import Cipher
from penstock.config.certificates import holder_of
from penstock.config.checks.ipsec import is_pattern
from penstock.config.model import IpsecConnection
from penstock.config.values import IPAddress, IPNetwork
from penstock.ipsec.ike.connection import subnets_by_child
from penstock.ipsec.ike.identities import remote_identity
from penstock.ipsec.ike.identity_text import spelled
from penstock.ipsec.ike.syntax import Settings, comment, lines_of, quoted, secret

ADDRESS_PLACEHOLDER = "<gateway-address>"
# As IKE and as ESP propose each.
_PROPOSALS: dict[Cipher, tuple[str, str]] = {
    "aes128gcm": ("aes128gcm16-prfsha256", "aes128gcm16"),
    "aes256gcm": ("aes256gcm16-prfsha384", "aes256gcm16"),
    "chacha20poly1305": ("chacha20poly1305-prfsha256", "chacha20poly1305"),
    "aes256cbc": ("aes256-sha256", "aes256-sha256"),
    "aes128cbc": ("aes128-sha256", "aes128-sha256"),
}


@dataclass(frozen=True)
class Gateway:
    """As the far side sees it."""

    address: IPAddress | str | None  # None if it is not known
    identity: str


def far_side_file(tunnel: IpsecConnection, gateway: Gateway) -> str:
    """It never reads the tunnel's private key."""
    name = f"penstock-{tunnel.name}"  # a section cannot be named `include`
    far_id = remote_identity(tunnel)
    far, ours = (quoted(spelled(identity)) for identity in (far_id, gateway.identity))
    method = "psk" if tunnel.psk else "pubkey"
    addresses = [str(gateway.address)] if gateway.address else []
    if not far_side_initiates(tunnel):
        addresses.append("%any")  # a NAT or a new lease may make us initiate from elsewhere
    elif not addresses:
        addresses.append(ADDRESS_PLACEHOLDER)
    connection: Settings = {
        "version": "2",
        "remote_addrs": ", ".join(addresses),
        "proposals": _proposals(tunnel, 0),
        "encap": "yes" if tunnel.force_nat_t else None,
        "mobike": "no",
        "keyingtries": "0",
        "dpd_delay": f"{tunnel.dpd_seconds}s",
        "rekey_time": f"{tunnel.ike_rekey_seconds}s",
        "local": {"auth": method, "id": far},
        "remote": {"auth": method, "id": ours},
        "children": _children(tunnel, name),
    }
    settings: dict[str, Settings] = {"connections": {name: connection}}
    if tunnel.psk:
        # With its own identity as an owner too, the far side would take this key from anyone.
        key = {"id-penstock": ours, "secret": secret(tunnel.psk.get_secret_value())}
        settings["secrets"] = {f"ike-{name}": key}
    advice = map(comment, _advice(tunnel, name, far_id))
    return "\n".join([*advice, "", *lines_of(settings), ""])


def far_side_initiates(tunnel: IpsecConnection) -> bool:
    return not (tunnel.initiate and tunnel.remote)


def _proposals(tunnel: IpsecConnection, column: int) -> str:
    return ", ".join("-".join([_PROPOSALS[c][column], *tunnel.groups]) for c in tunnel.ciphers)


def _children(tunnel: IpsecConnection, name: str) -> Settings:
    return {
        f"{name}-{child}" if tunnel.sa_per_subnet else name: _child(tunnel, far, near)
        for child, (near, far) in subnets_by_child(tunnel).items()
    }


def _child(tunnel: IpsecConnection, far: list[IPNetwork], near: list[IPNetwork]) -> Settings:
    # One side initiates, or each would set up a tunnel of its own.
    initiating = {"start_action": "start", "close_action": "start", "dpd_action": "restart"}
    return {
        "local_ts": ", ".join(map(str, far)),
        "remote_ts": ", ".join(map(str, near)),
        "esp_proposals": _proposals(tunnel, 1),
        "rekey_time": f"{tunnel.rekey_seconds}s",
        **(initiating if far_side_initiates(tunnel) else {}),
    }


def _advice(tunnel: IpsecConnection, name: str, far_id: str) -> Iterator[str]:
    yield f"The far side of Penstock's IPsec tunnel '{tunnel.name}', for strongSwan."
    yield f"Save it as /etc/swanctl/conf.d/{name}.conf, and run `swanctl --load-all`."
    yield "This side initiates." if far_side_initiates(tunnel) else "Penstock initiates."
    if is_pattern(far_id):
        yield f"Replace the pattern {far_id} below with a name for this side that fits it."
    if not (tunnel.certificate and tunnel.remote_ca):
        yield "It holds the pre-shared key: let only root read it."
        return
    yield "First supply these, under /etc/swanctl:"
    yield f"  x509/     this side's certificate, with the subject or alternative name {far_id},"
    yield f"            signed by {holder_of(tunnel.remote_ca).subject}"
    yield "  private/  its private key"
    yield f"  x509ca/   the certificate of {holder_of(tunnel.certificate).issuer},"
    yield "            which signed Penstock's, and those above it"
