"""An IPsec tunnel's certificates and key. They are kept as plain PEM, whatever came with them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from penstock.config.pem import (
    NO_CERTIFICATE,
    OPENSSLS_LABEL,
    UNREADABLE,
    chain_as_pem,
    in_order,
    key_as_pem,
    other_names,
    read_certificates,
    read_key,
)

MIN_RSA_BITS = 2048
_CURVES = (ec.SECP256R1, ec.SECP384R1, ec.SECP521R1)
_REMEMBERED = 4096  # every change validates every tunnel again


@dataclass(frozen=True)
class Holder:
    """Whom the first certificate of a chain is for."""

    subject: str  # in the certificate's own order, as strongSwan writes it
    issuer: str
    other_names: tuple[str, ...]


@lru_cache(maxsize=_REMEMBERED)
def plain_chain(text: str) -> str:
    """With a certificate that has signed none of the others first."""
    chain = read_certificates(text)
    try:
        keys = [certificate.public_key() for certificate in chain]
        holders = [_holder(certificate) for certificate in chain]
        issuers = {c.issuer for c in chain if c.issuer != c.subject}
    except UNREADABLE:
        raise ValueError(NO_CERTIFICATE) from None
    for key, holder in zip(keys, holders, strict=True):
        _require_strong(key, f"the key of {holder.subject[:128]!r}")
    chain.sort(key=lambda certificate: certificate.subject in issuers)
    return chain_as_pem(chain)


@lru_cache(maxsize=_REMEMBERED)
def plain_key(text: str) -> str:
    key = read_key(text)
    _require_strong(key.public_key(), "the key")
    return key_as_pem(key)


@lru_cache(maxsize=_REMEMBERED)
def is_key_of(chain: str, private_key: str) -> bool:
    first = x509.load_pem_x509_certificate(chain.encode())
    return read_key(private_key).public_key() == first.public_key()


@lru_cache(maxsize=_REMEMBERED)
def led_by_key(chain: str, private_key: str) -> str:
    """With the key's certificate first. A chain that has it so, as any stored one, is untouched."""
    with suppress(*UNREADABLE):
        if is_key_of(chain, private_key):
            return chain
    with suppress(*UNREADABLE):
        given = read_certificates(chain)
        ordered = in_order(given, read_key(private_key))
        if not (OPENSSLS_LABEL in chain and ordered[0] == given[0]):
            return chain_as_pem(ordered)
    return chain


@lru_cache(maxsize=_REMEMBERED)
def holder_of(chain: str) -> Holder:
    return _holder(x509.load_pem_x509_certificate(chain.encode()))


def _words(name: x509.Name) -> str:
    short = {x509.NameOID.EMAIL_ADDRESS: "E", x509.NameOID.SERIAL_NUMBER: "serialNumber"}
    return ", ".join(f"{short.get(p.oid, p.rfc4514_attribute_name)}={p.value!s}" for p in name)


def _holder(certificate: x509.Certificate) -> Holder:
    names = other_names(certificate, x509.DNSName, x509.IPAddress, x509.RFC822Name)
    return Holder(_words(certificate.subject), _words(certificate.issuer), tuple(names))


def _require_strong(key: object, subject: str) -> None:
    if not (
        isinstance(key, ed25519.Ed25519PublicKey)
        or (isinstance(key, rsa.RSAPublicKey) and key.key_size >= MIN_RSA_BITS)
        or (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, _CURVES))
    ):
        raise ValueError(
            f"{subject} is too weak, or of a kind that Penstock lacks: use P-256, P-384, P-521,"
            f" Ed25519, or RSA of {MIN_RSA_BITS:,} bits or more"
        )
