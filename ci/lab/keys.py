"""Curve25519 keys, and their text form."""

import base64
import secrets

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey


def text(key: bytes) -> str:
    return base64.b64encode(key).decode()


class KeyPair:
    def __init__(self, randomness: bytes | None = None) -> None:
        # Clamped, as by `wg genkey`, so that every implementation reads it back unchanged.
        private = bytearray(randomness or secrets.token_bytes(32))
        private[0] &= 248
        private[31] = private[31] & 127 | 64
        self.private = bytes(private)
        self._key = X25519PrivateKey.from_private_bytes(self.private)
        self.public = self._key.public_key().public_bytes_raw()

    def agree(self, public: bytes) -> bytes:
        return self._key.exchange(X25519PublicKey.from_public_bytes(public))
