"""IKE identities as strongSwan takes them: in printable ASCII, or else as a type and hex."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Literal

from cryptography import x509

IdentityType = Literal["address", "fqdn", "email", "keyid", "asn1dn"]

_PREFIXES: dict[str, IdentityType] = {
    "fqdn": "fqdn",
    "dns": "fqdn",
    "email": "email",
    "rfc822": "email",
    "userfqdn": "email",
    "keyid": "keyid",
    "asn1dn": "asn1dn",
}
_TYPED = re.compile(f"({'|'.join(_PREFIXES)}):(.*)", re.IGNORECASE | re.ASCII)
_SHORT_NAMES = {"E": x509.NameOID.EMAIL_ADDRESS, "EMAILADDRESS": x509.NameOID.EMAIL_ADDRESS}
_PLAIN_PART = re.compile(r"(C|ST|L|O|OU|CN|DC|E)=[\w.@()'-]+( [\w.@()'-]+)*", re.ASCII)


def type_of(identity: str) -> tuple[IdentityType, str]:
    """The type that strongSwan gives this text, and the rest of the text."""
    if typed := _TYPED.fullmatch(identity):
        return _PREFIXES[typed[1].lower()], typed[2]
    if "=" in identity:
        return "asn1dn", identity
    if identity.startswith("@@"):
        return "email", identity[2:]
    if identity.startswith("@"):
        return "keyid" if identity.startswith("@#") else "fqdn", identity[1:]
    with suppress(ValueError):
        address = ip_network(identity, strict=False) if "/" in identity else ip_address(identity)
        return "address", str(address)
    return "email" if "@" in identity else "keyid" if ":" in identity else "fqdn", identity


@lru_cache(maxsize=4096)  # a change to one tunnel asks for every tunnel's
def comparable(identity: str) -> tuple[IdentityType, str]:
    """The same for the usual ways to write one identity."""
    kind, value = type_of(identity)
    return kind, value if kind == "keyid" else value.replace(", ", ",").casefold()


def spelled(identity: str) -> str:
    """Of the type that strongSwan would give the same text in ASCII."""
    if identity.isascii():
        return identity
    kind, value = type_of(identity)
    if kind != "asn1dn":
        return _in_hex(kind, value.encode())
    try:
        return _in_hex(kind, _name_in(value).public_bytes())
    except ValueError:
        return _in_hex("keyid", value.encode())


@lru_cache(maxsize=4096)  # likewise
def subject_of(chain: str) -> str:
    """As words, unless strongSwan would read those as another name."""
    subject = x509.load_pem_x509_certificate(chain.encode()).subject
    parts = [part.rfc4514_string({x509.NameOID.EMAIL_ADDRESS: "E"}) for part in subject.rdns]
    if all(map(_PLAIN_PART.fullmatch, parts)):
        return ", ".join(parts)
    return _in_hex("asn1dn", subject.public_bytes())


def _in_hex(kind: str, value: bytes) -> str:
    return f"{kind}:#{value.hex()}"


def _name_in(text: str) -> x509.Name:
    """strongSwan's order is the certificate's own, which RFC 4514 reverses."""
    parts = text[1:].split("/") if text.startswith("/") else text.split(",")
    pairs = [part.partition("=") for part in reversed(parts)]
    words = ",".join(f"{name.strip().upper()}={value.strip()}" for name, _, value in pairs)
    return x509.Name.from_rfc4514_string(words, _SHORT_NAMES)
