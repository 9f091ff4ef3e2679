"""The self-signed certificate that HTTPS starts with."""

import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from penstock.config.values import IPAddress
from penstock.errors import PenstockError
from penstock.state import write_private

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class TlsFiles:
    certificate: Path
    key: Path


def ensure_certificate(directory: Path, address: IPAddress) -> TlsFiles:
    files = TlsFiles(directory / "certificate.pem", directory / "key.pem")
    if not files.certificate.exists():  # written last, so a pair is never half made
        key = ec.generate_private_key(ec.SECP256R1())
        pem = serialization.Encoding.PEM
        private = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        write_private(files.key, private.decode())
        write_private(files.certificate, _self_signed(key, address).public_bytes(pem).decode())
    return files


def default_context(directory: Path, address: IPAddress) -> ssl.SSLContext:
    files = ensure_certificate(directory, address)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(files.certificate, files.key, password="")
    except OSError:
        raise PenstockError(
            f"The certificate or key in {directory} is unusable: restore them, or delete that"
            " directory to have new ones made."
        ) from None
    return context


def _self_signed(key: ec.EllipticCurvePrivateKey, address: IPAddress) -> x509.Certificate:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Penstock")])
    hosts = {"localhost", socket.gethostname()}
    names: list[x509.GeneralName] = [x509.DNSName(h) for h in sorted(hosts) if h and h.isascii()]
    if not address.is_unspecified:
        names.append(x509.IPAddress(address))
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
