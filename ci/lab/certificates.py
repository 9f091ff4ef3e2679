"""Certificates for the two ends of a tunnel."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa


@dataclass(frozen=True)
class Credentials:
    key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
    certificate: x509.Certificate

    @property
    def pem(self) -> str:
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key_pem(self) -> str:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()


def issue(
    name: str,
    issuer: Credentials | None = None,
    address: str | None = None,
    *,
    with_rsa: bool = False,
    days_left: int = 30,
    may_sign: bool = False,
    renews: Credentials | None = None,
    host_name: str | None = None,
) -> Credentials:
    """For the machine at `address`, or else for an authority. Without an issuer, a root."""
    key = (
        rsa.generate_private_key(65537, 2048)
        if with_rsa
        else ec.generate_private_key(ec.SECP256R1())
    )
    key = renews.key if renews else key
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    end = datetime.now(UTC) + timedelta(days=days_left)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(end - timedelta(days=60))
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(may_sign or not address, None), critical=True)
    )
    if address:
        names = x509.SubjectAlternativeName(
            [*map(x509.DNSName, filter(None, [host_name])), x509.IPAddress(ip_address(address))]
        )
        builder = builder.add_extension(names, critical=False)
    return Credentials(key, builder.sign(issuer.key if issuer else key, hashes.SHA256()))
