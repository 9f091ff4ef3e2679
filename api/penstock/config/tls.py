"""An uploaded certificate and its key."""

import os
import ssl
from contextlib import suppress
from functools import lru_cache

from penstock.config.pem import (
    UNREADABLE,
    chain_as_pem,
    clean_key,
    in_order,
    read_certificates,
    read_key,
    split_key,
)


@lru_cache(maxsize=2)
def server_context(certificate: str, private_key: str) -> ssl.SSLContext:
    """Raises ValueError unless the two can serve HTTPS together."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # `ssl` reads only files, and this one never reaches a disk.
    with open(os.memfd_create("tls"), "w", encoding="ascii", errors="replace") as pair:
        pair.write(_as_served(certificate, private_key))
        pair.flush()
        try:
            context.load_cert_chain(f"/proc/self/fd/{pair.fileno()}", password="")
        except ssl.SSLError as error:
            causes = {
                "KEY_VALUES_MISMATCH": "the private key is not this certificate's",
                "NO_CERTIFICATE_ASSIGNED": "the private key is not this certificate's",
                "EE_KEY_TOO_SMALL": "the key is too weak: use P-256, or RSA of 2,048 bits or more",
            }
            usual = "give the certificate and its private key as PEM, with no passphrase"
            raise ValueError(causes.get(error.reason, usual)) from None
    return context


def _as_served(certificate: str, private_key: str) -> str:
    """A client may insist that each certificate is followed by its issuer's."""
    with suppress(*UNREADABLE):
        given = read_certificates(f"{certificate}\n{split_key(private_key)[0]}")
        chain = chain_as_pem(in_order(given, read_key(private_key)))
        return f"{chain}\n{clean_key(private_key)}\n"
    return f"{certificate}\n{private_key}\n"  # OpenSSL reads more forms
