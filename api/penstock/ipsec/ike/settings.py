"""charon's strongswan.conf. It holds no secret, and no path outside charon's own directory."""

from collections.abc import Sequence
from dataclasses import dataclass

from penstock.ipsec.ike.syntax import Settings, lines_of

VICI_SOCKET = "vici.sock"
# In the range that Debian reserves, so no account has it; and no other process of ours.
IKE_USER = 65531

# `!` makes charon end if it cannot load the plugin.
_PLUGINS = "random nonce openssl kdf pem pkcs1 pkcs8 x509 pubkey constraints vici! penstock!"
_VERBOSE = {"default": "1", "ike_name": "yes"}
_QUIET = {"default": "-1", "dmn": "0"}


@dataclass(frozen=True)
class Descriptors:
    """What charon inherits for Penstock's plugin."""

    key_socket: int
    reports: int
    handover: int
    senders: Sequence[int]
    gate: int

    def all(self) -> list[int]:
        return [self.key_socket, self.reports, self.gate, self.handover, *self.senders]


def strongswan_conf(descriptors: Descriptors, *, is_verbose: bool) -> str:
    """Even the verbose log is of a level that shows no key."""
    charon: Settings = {
        "load": _PLUGINS,
        # A request is given up after 21 s, where strongSwan would take 165.
        "retransmit_timeout": "1",
        "retransmit_base": "1.5",
        "retransmit_tries": "5",
        # Many tunnels may initiate at once from one address; cookies guard against forged ones.
        "block_threshold": "100",
        "init_limit_half_open": "2000",
        "ikesa_table_size": "1024",
        "ikesa_table_segments": "16",
        "filelog": {"stderr": _VERBOSE if is_verbose else _QUIET},
        "plugins": {
            "vici": {"socket": f"unix://{VICI_SOCKET}"},
            "penstock": {
                "user": str(IKE_USER),
                "key_socket": str(descriptors.key_socket),
                "reports": str(descriptors.reports),
                "gate": str(descriptors.gate),
                "handover": str(descriptors.handover),
                "senders": " ".join(map(str, descriptors.senders)),
            },
        },
    }
    return "".join(f"{line}\n" for line in lines_of({"charon": charon}))
