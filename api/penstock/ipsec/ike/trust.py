"""Whom the certificates in a tunnel's `remote_ca` admit."""

from functools import lru_cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from penstock.config.certificates import holder_of


class Trust(NamedTuple):
    """As DER."""

    own: list[bytes]  # the far end's own; if there are any, no other will do
    signers: list[bytes]  # one of these must be in its chain
    above: list[bytes]  # they only complete a chain


@lru_cache(maxsize=4096)  # every new charon asks for every tunnel's
def certificates_in(pem: str) -> list[bytes]:
    return [c.public_bytes(Encoding.DER) for c in x509.load_pem_x509_certificates(pem.encode())]


@lru_cache(maxsize=4096)
def trust_in(pem: str, far_identity: str) -> Trust:
    """Only the lowest of a chain admits anyone: its root may have signed other tunnels' CAs."""
    certificates = x509.load_pem_x509_certificates(pem.encode())
    issuers = {c.issuer for c in certificates if c.issuer != c.subject}
    trust = Trust([], [], [])
    for certificate in certificates:
        if certificate.subject in issuers:
            kind = trust.above
        elif _is_authority(certificate) and not _is_self_made(certificate, far_identity):
            kind = trust.signers
        else:
            kind = trust.own
        kind.append(certificate.public_bytes(Encoding.DER))
    # Authorities that have signed each other have no lowest, and an empty list would admit anyone.
    return trust if trust.own or trust.signers else Trust([], trust.above, [])


class Authorities:
    """Those that charon has been given. Of several with one name and key, as after a renewal, it
    takes the latest for the signer, and admits an initiator only to tunnels that name that one."""

    def __init__(self) -> None:
        self._alike: dict[tuple[x509.Name, bytes], set[bytes]] = {}

    def note(self, pem: str) -> None:
        for der in certificates_in(pem):
            self._alike.setdefault(_name_and_key(der), set()).add(der)

    def alike(self, pem: str, far_identity: str) -> frozenset[bytes]:
        signers = trust_in(pem, far_identity).signers
        return frozenset(der for own in signers for der in self._alike.get(_name_and_key(own), ()))


@lru_cache(maxsize=4096)
def _name_and_key(der: bytes) -> tuple[x509.Name, bytes]:
    certificate = x509.load_der_x509_certificate(der)
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return certificate.subject, key


def _is_authority(certificate: x509.Certificate) -> bool:
    extensions = (extension.value for extension in certificate.extensions)
    return any(isinstance(value, x509.BasicConstraints) and value.ca for value in extensions)


def _is_self_made(certificate: x509.Certificate, identity: str) -> bool:
    """`openssl req -x509` marks a machine's own certificate as an authority's."""
    holder = holder_of(certificate.public_bytes(Encoding.PEM).decode())
    names = map(_folded, (holder.subject, *holder.other_names))
    return certificate.issuer == certificate.subject and _folded(identity) in names


def _folded(name: str) -> str:
    return name.casefold().removeprefix("@").replace(" ", "")
