"""Certificates and keys as CAs send them: among other text, in any order, as DER or PKCS #7."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_der_private_key,
    load_pem_private_key,
    pkcs7,
)

UNREADABLE = (
    ValueError,
    TypeError,
    KeyError,  # for a name of an unknown ASN.1 type
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 #]{1,40})-----([^-]*)-----END [A-Z0-9 #]{1,40}-----")
# With the headers of one that has a passphrase, which hold single hyphens.
_KEY_LABEL = r"[A-Z ]{0,20}PRIVATE KEY-----"
_KEY_BLOCK = re.compile(rf"-----BEGIN {_KEY_LABEL}[^-]*(?:-[^-]+)*-----END {_KEY_LABEL}")
_PKCS12_START = re.compile(rb"\x30(\x82..|\x80)\x02\x01\x03\x30", re.DOTALL)
_FROM_PKCS12 = "is a PKCS #12 file: convert it with openssl pkcs12 -in FILE -noenc -out both.pem"
OPENSSLS_LABEL = "TRUSTED CERTIFICATE"
NO_CERTIFICATE = (
    "must be the text of a PEM file, whole, from -----BEGIN CERTIFICATE----- to"
    " -----END CERTIFICATE-----"
)


def split_key(text: str) -> tuple[str, str | None]:
    """The text without its private key, and that key."""
    key = _KEY_BLOCK.search(text)
    return _KEY_BLOCK.sub("", text), key[0] if key else None


def block_of(label: str, der: bytes) -> str:
    body = re.sub(r".{1,64}", r"\g<0>\n", base64.b64encode(der).decode())
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----\n"


def _contents(text: str) -> Iterator[tuple[str, bytes]]:
    """Each block's label and DER, whatever pasting did to its line breaks."""
    for label, body in _BLOCK.findall(text):
        der = b""
        with suppress(ValueError):
            der = base64.b64decode("".join(body.split()), validate=True)
        if _PKCS12_START.match(der):
            raise ValueError(_FROM_PKCS12)
        yield label, _without_trust(der) if label == OPENSSLS_LABEL else der


def _without_trust(der: bytes) -> bytes:
    """OpenSSL's own form has its trust settings after the certificate."""
    start = 2 + (int.from_bytes(der[1:2]) & 0x7F)  # no certificate is short enough for one byte
    return der[: start + int.from_bytes(der[2:start])]


def read_certificates(text: str) -> list[x509.Certificate]:
    """Each once, in the file's order. There is at least one."""
    if "CERTIFICATE REQUEST" in text and "BEGIN CERTIFICATE-" not in text:
        raise ValueError("is a signing request: give the certificate that the CA made of it")
    blocks = list(_contents(text))
    wanted = [der for label, der in blocks if label.endswith("CERTIFICATE") or "PKCS" in label]
    with suppress(*UNREADABLE):
        is_whole = text.count("-BEGIN ") == text.count("-END ") == len(blocks)
        if is_whole and (found := [each for der in wanted for each in _certificates_in(der)]):
            return list(dict.fromkeys(found))
    raise ValueError(NO_CERTIFICATE)


def _certificates_in(der: bytes) -> list[x509.Certificate]:
    """Windows labels PKCS #7 as a certificate too."""
    try:
        return [x509.load_der_x509_certificate(der)]
    except ValueError:
        return pkcs7.load_der_pkcs7_certificates(der)


def read_key(text: str) -> PrivateKeyTypes:
    if "ENCRYPTED" in text:
        raise ValueError("has a passphrase: remove it with openssl pkey -in FILE")
    for label, der in _contents(text):
        if label.endswith("PRIVATE KEY"):
            with suppress(*UNREADABLE):
                # RSA's check takes up to a second for each key, and nothing here signs with one.
                return load_der_private_key(der, None, unsafe_skip_rsa_key_validation=True)
    raise ValueError(
        "must be the text of a PEM file, whole, with a line like -----BEGIN PRIVATE KEY-----"
    )


def chain_as_pem(certificates: Iterable[x509.Certificate]) -> str:
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in certificates).strip()


def key_as_pem(key: PrivateKeyTypes) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode().strip()


def clean_key(text: str) -> str:
    """The key's own block where that is sound, as rewriting one for RSA-PSS changes its kind."""
    key, block = read_key(text), split_key(text)[1] or ""
    with suppress(*UNREADABLE):
        if block.count("\n") > 1:
            load_pem_private_key(block.encode(), None, unsafe_skip_rsa_key_validation=True)
            return "\n".join(filter(None, map(str.strip, block.splitlines())))
    return key_as_pem(key)


def path_from(leaf: x509.Certificate, others: list[x509.Certificate]) -> list[x509.Certificate]:
    """It, and then those of the others that are above it, the nearest first."""
    path = [leaf]
    for below in path:
        if below.issuer != below.subject:
            path += [each for each in others if each.subject == below.issuer and each not in path]
    return path


def in_order(certificates: list[x509.Certificate], key: PrivateKeyTypes) -> list[x509.Certificate]:
    """The key's certificate, its issuers, and any others. Without the first, as they are."""
    leaf = next((each for each in certificates if each.public_key() == key.public_key()), None)
    path = path_from(leaf, certificates) if leaf else []
    return path + [each for each in certificates if each not in path]


def other_names(certificate: x509.Certificate, *kinds: type[x509.GeneralName]) -> list[str]:
    return [
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
        if isinstance(name, kinds)
    ]
