"""The command's trust in a gateway's certificate."""

import ssl
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from penstock.app.transport.self_signed import ensure_certificate
from penstock.cli.trust import context_trusting

PEM = serialization.Encoding.PEM


def shake_hands_in_memory(client_context, server_context):
    """As httpx does through an https:// proxy."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(down, up, server_hostname="gateway.example")
    server = server_context.wrap_bio(up, down, server_side=True)
    for side in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    assert client.version()


def test_without_the_name_only_the_very_certificate_will_do(tmp_path):
    files = ensure_certificate(tmp_path, ip_address("192.0.2.1"))
    leaf = x509.load_pem_x509_certificate(files.certificate.read_bytes())
    key = ec.generate_private_key(ec.SECP256R1())
    name, start = x509.Name.from_rfc4514_string("CN=Authority"), leaf.not_valid_before_utc

    def issue(subject, public_key, *, is_authority):
        end = start + timedelta(days=9)
        builder = x509.CertificateBuilder(name, subject, public_key, 1, start, end)
        builder = builder.add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        return builder.sign(key, hashes.SHA256()).public_bytes(PEM)

    authority = tmp_path / "authority.pem"
    authority.write_bytes(issue(name, key.public_key(), is_authority=True))
    files.certificate.write_bytes(issue(leaf.subject, leaf.public_key(), is_authority=False))
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(files.certificate, files.key)
    pinning, trusting = context_trusting(files.certificate), context_trusting(authority)
    pinning.check_hostname = trusting.check_hostname = False
    shake_hands_in_memory(pinning, server)
    with pytest.raises(ssl.SSLCertVerificationError) as refusal:
        shake_hands_in_memory(trusting, server)
    assert refusal.value.verify_message == "it is for another address"
