"""A tunnel as one of charon's connections; the fields are those of swanctl.conf."""

import hmac
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

from penstock.config.checks.ipsec import is_pattern
from penstock.config.model import KEEPS_SAS, IpsecConnection
from penstock.config.values import IPAddress, IPNetwork
from penstock.ipsec.ike.algorithms import esp_proposals, ike_proposals
from penstock.ipsec.ike.identities import remote_identity
from penstock.ipsec.ike.identity_text import spelled
from penstock.ipsec.ike.rivals import Rivalry
from penstock.ipsec.ike.trust import certificates_in, trust_in

Message = dict[str, Any]

MAX_CHILDREN = 256  # a connection must fit one vici message, of 512 KiB
# Keys outlive the start of their rekey by a tenth of their age, and at least by all its retries.
_LEAST_GRACE_SECONDS = 30


@dataclass(frozen=True)
class Ends:
    """A tunnel's outer addresses."""

    local: tuple[IPAddress, ...]  # several only for a far end that may be anywhere
    remote: IPAddress | None
    likely: IPAddress | None = None  # without `remote`: where the far end last initiated from


def connection_name(tunnel: IpsecConnection, number: int, salt: str) -> str:
    """It changes with whatever must be negotiated anew, so a name tells an outdated SA.

    Names are logged, and the salt keeps them from confirming a guessed key.
    """
    secret = tunnel.psk or tunnel.private_key
    settings = tunnel.model_dump_json(exclude={*KEEPS_SAS, "psk", "private_key"})
    text = f"{number} {settings} {secret and secret.get_secret_value()}"
    return f"{tunnel.name}_{hmac.digest(salt.encode(), text.encode(), 'sha256')[:8].hex()}"


def digest_in(name: str) -> str:
    """The part of a connection's name that counts. charon cannot rename a connection that has SAs,
    so one keeps the name that its tunnel had when it was loaded."""
    return name.rpartition("_")[2]


def subnets_by_child(tunnel: IpsecConnection) -> dict[str, tuple[list[IPNetwork], list[IPNetwork]]]:
    """The local and the remote ones."""
    if not tunnel.sa_per_subnet:
        return {"all": (tunnel.local_subnets, tunnel.remote_subnets)}
    pairs = [
        ([local], [remote])
        for local in tunnel.local_subnets
        for remote in tunnel.remote_subnets
        if local.version == remote.version
    ]
    return {f"pair{number}": pair for number, pair in enumerate(pairs, 1)}


def connection(
    name: str,
    tunnel: IpsecConnection,
    number: int,
    ends: Ends,
    *,
    rivalry: Rivalry,
    prefers_esn: bool = True,
    renewals: frozenset[bytes] = frozenset(),
) -> Message:
    """Nothing in it initiates, or retries: the agent does that."""
    may_choose_name = is_pattern(remote_identity(tunnel))
    child = {
        "esp_proposals": esp_proposals(tunnel, prefers_esn=prefers_esn),
        "if_id_in": number,
        "if_id_out": number,
        "rekey_time": tunnel.rekey_seconds,
        "life_time": tunnel.rekey_seconds + _grace(tunnel.rekey_seconds),
        "rand_time": tunnel.rekey_seconds // 10,
        "rekey_bytes": min(tunnel.rekey_megabytes * 10**6, 10**15 - 1),  # it reads 15 digits
        "rand_bytes": tunnel.rekey_megabytes * 10**5,
        "life_bytes": 0,  # a fast tunnel would reach any limit before its rekey is through
    }
    return {
        "version": 2,
        "local_addrs": [str(address) for address in ends.local],
        "remote_addrs": _remote_addresses(ends),
        "proposals": ike_proposals(tunnel, rivalry.common_ciphers, rivalry.common_groups),
        "encap": "yes" if tunnel.force_nat_t else "no",
        "mobike": "no",
        "dpd_delay": tunnel.dpd_seconds,
        "rekey_time": tunnel.ike_rekey_seconds,
        "over_time": _grace(tunnel.ike_rekey_seconds),
        "rand_time": tunnel.ike_rekey_seconds // 10,
        # With `replace`, each end drops the SAs that the other lost in a restart. It goes by
        # identities alone, so an initiator that may choose its name could drop another tunnel's.
        "unique": "never" if rivalry.shares_identities or may_choose_name else "replace",
        "send_cert": "always",
        "local": _own_authentication(tunnel, ends),
        "remote": _far_authentication(name, tunnel, renewals),
        "children": {
            label: child | {"local_ts": list(map(str, local)), "remote_ts": list(map(str, remote))}
            for label, (local, remote) in subnets_by_child(tunnel).items()
        },
    }


def _remote_addresses(ends: Ends) -> list[str]:
    """charon responds by the narrowest match. A tunnel with that very address must still win."""
    if ends.remote or not ends.likely:
        return [str(ends.remote or "%any")]
    length = min(ends.likely.max_prefixlen, 127)
    return [str(ip_network((ends.likely, length), strict=False)), "%any"]


def _grace(seconds: int) -> int:
    return max(seconds // 10, _LEAST_GRACE_SECONDS)


def _own_authentication(tunnel: IpsecConnection, ends: Ends) -> Message:
    """Without an id, charon takes the certificate's subject, or else the address in use."""
    named = {"id": spelled(tunnel.local_id)} if tunnel.local_id else {}
    if tunnel.certificate:
        return {"auth": "pubkey", "certs": certificates_in(tunnel.certificate)[:1]} | named
    return {"auth": "psk"} | ({"id": str(ends.local[0])} if len(ends.local) == 1 else {}) | named


def _far_authentication(name: str, tunnel: IpsecConnection, renewals: frozenset[bytes]) -> Message:
    named = {"id": spelled(remote_identity(tunnel))}
    if not tunnel.remote_ca:
        return {"auth": "psk", "groups": [name]} | named  # see dataplane/strongswan/psks.c
    trust = trust_in(tunnel.remote_ca, remote_identity(tunnel))
    proof = {"certs": trust.own} if trust.own else {"cacerts": sorted({*trust.signers, *renewals})}
    return {"auth": "pubkey"} | proof | named
