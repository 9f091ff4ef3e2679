"""A message as a page shows it. In a terminal, it names fields and commands in backticks."""

import errno
import os
import re

# What the pages call a field, where that is not its name with spaces.
_LABELS = {
    "allowed_ips": "networks",
    "dataplane.hugepages": "hugepage size",
    "dhcp": "DHCP",
    "dns": "name servers",
    "dpd_seconds": "dead-peer detection",
    "gateway": "router",
    "gateway_endpoint": "the gateway's endpoint",
    "groups": "Diffie-Hellman groups",
    "hugepages": "hugepage size",
    "ike_rekey_seconds": "IKE rekey",
    "interface": "port or tunnel",
    "ipsec": "IPsec",
    "ipsec_offload": "IPsec offload",
    "listen_port": "UDP port",
    "local_address": "this side's address",
    "local_id": "this side's identity",
    "local_subnets": "networks here",
    "mtu": "MTU",
    "vlan": "VLAN",
    "ntp": "time servers",
    "persistent_keepalive": "keepalive",
    "pfs": "perfect forward secrecy",
    "psk": "pre-shared key",
    "rekey_seconds": "ESP rekey",
    "remote": "the far side's address",
    "remote_ca": "the far side's authority",
    "remote_id": "the far side's identity",
    "remote_subnets": "networks there",
    "route_allowed_ips": "routing the peers' networks",
    "sa_per_subnet": "an SA for each pair of networks",
    "ssh_keys": "SSH keys",
    "to": "destination",
    "via": "next hop",
    "wireguard": "WireGuard",
}
_FIELDS_IN_TEXT = {*_LABELS, "addresses", "certificate", "private_key", "public_endpoint"}
_SOCKET_FAULTS = {
    os.strerror(number): words
    for number, words in (
        (errno.EADDRINUSE, "another program is using it"),
        (errno.EADDRNOTAVAIL, "the gateway does not have that address"),
        (errno.EAGAIN, "it is too busy"),
        (errno.ECONNREFUSED, "nothing is listening"),
        (errno.ECONNRESET, "the other end hung up"),
        (errno.EHOSTUNREACH, "the host does not answer"),
        (errno.ENETUNREACH, "no route leads there"),
        (errno.EPIPE, "the other end hung up"),
        (errno.ETIMEDOUT, "there was no answer in time"),
    )
}
# Users' own text is in quotes, and is passed over.
_FOR_TERMINALS = re.compile(
    r"""(?<!\w)('[^'\n]*'|"[^"\n]*")(?!\w)|`(?P<code>[^`\n]+)`|(?P<errno>\[Errno -?\d+\] )"""
    rf"|(?P<fault>{'|'.join(map(re.escape, _SOCKET_FAULTS))})"
)


def label_of(field: str) -> str:
    return _LABELS.get(field, field.replace("_", " "))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def for_page(text: str, *, is_about_file: bool = False) -> str:
    """Whoever has a file before them looks for a field as it is written there."""

    def reworded(found: re.Match[str]) -> str:
        if code := found["code"]:
            has_label = code in _FIELDS_IN_TEXT and not is_about_file
            return f"“{capitalised(label_of(code)) if has_label else code}”"
        return "" if found["errno"] else _SOCKET_FAULTS.get(found["fault"], found[0])

    return _FOR_TERMINALS.sub(reworded, text)
