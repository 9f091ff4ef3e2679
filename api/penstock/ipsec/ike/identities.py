"""What a tunnel's two ends are called, and what to write where a far end differs."""

from penstock.config.model import IpsecConnection
from penstock.ipsec.ike.identity_text import comparable, subject_of, type_of
from penstock.ipsec.ike.reports import Report

_TYPE_WORDS = {
    "address": "an IP address",
    "fqdn": "an FQDN",
    "email": "an e-mail address",
    "keyid": "a key ID",
    "asn1dn": "a distinguished name",
}


def remote_identity(tunnel: IpsecConnection) -> str:
    return tunnel.remote_id or str(tunnel.remote)


def own_identity(tunnel: IpsecConnection, address: object) -> str:
    """`address` is the one in use."""
    subject = tunnel.certificate and subject_of(tunnel.certificate)
    return tunnel.local_id or subject or str(address)


def of_mismatch(report: Report, tunnel: IpsecConnection) -> str:
    """We have refused the far end's identity, the one that it asks for, or both."""
    sentences = []
    if report.their_id and not report.asks_for_another:
        sentences.append(
            f"The far end at {report.address} calls itself {_typed(report.their_id)}. This tunnel"
            f" expects {_typed(remote_identity(tunnel))}: if that is its far end, set `remote_id`"
            f" to '{report.their_id}'."
        )
    own, asked = own_identity(tunnel, report.our_address), report.our_id
    differs = asked and not report.connection and comparable(asked) != comparable(own)
    if asked and (differs or report.asks_for_another):
        needed = ", which `certificate` must hold" if tunnel.certificate else ""
        sentences.append(
            f"The far end at {report.address} asks for {_typed(asked)}. This end is {_typed(own)}:"
            f" set `local_id` to '{asked}'{needed}, or correct the far end."
        )
    return " ".join(sentences) or f"The far end at {report.address} does not say who it is."


def of_our_refused_identity(report: Report, tunnel: IpsecConnection) -> str:
    """The far end has proved that it has our key, and then refused us."""
    own = report.our_id or own_identity(tunnel, report.our_address)
    return (
        f"The far end has the right pre-shared key, but refuses this end's identity, {_typed(own)}:"
        " set `local_id` to the one that it expects, of the same type."
    )


def _typed(identity: str) -> str:
    kind, value = type_of(identity)
    return f"'{value}' ({_TYPE_WORDS[kind]})"
