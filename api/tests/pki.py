"""Throw-away certificates."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    def key_pem(self, form=serialization.PrivateFormat.PKCS8, passphrase=None):
        lock = passphrase and serialization.BestAvailableEncryption(passphrase)
        lock = lock or serialization.NoEncryption()
        return self.key.private_bytes(serialization.Encoding.PEM, form, lock).decode()


def issue(subject, by=None, key=None, names=(), days=(0, 1)):
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(subject)
    builder = x509.CertificateBuilder(
        by.certificate.subject if by else name,
        *(name, key.public_key(), x509.random_serial_number()),
        *(now + timedelta(days=count) for count in days),
    )
    if names:
        builder = builder.add_extension(
            x509.SubjectAlternativeName(map(x509.DNSName, names)), False
        )
    return Issued(builder.sign(by.key if by else key, hashes.SHA256()), key)


def certificate_fields(subject="CN=gateway,O=Example", **options):
    authority = issue("CN=Example CA")
    ours = issue(subject, authority, **options)
    return {
        "psk": None,
        "certificate": ours.pem,
        "private_key": ours.key_pem(),
        "remote_ca": authority.pem,
    }
