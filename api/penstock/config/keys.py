"""WireGuard keys, as the Base64 text that `wg` uses, and pre-shared keys for IPsec."""

import base64
import secrets
import string

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

KEY_BYTES = 32
PSK_LENGTH = 44  # 256 bits


def parse_key(text: str) -> str:
    """Returns the key's one spelling, so that equal keys compare equal."""
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        raw = b""
    if len(raw) != KEY_BYTES:
        raise ValueError("must be a WireGuard key: 44 characters of Base64, ending in '='")
    return base64.b64encode(raw).decode()


def generate_private_key() -> str:
    return base64.b64encode(X25519PrivateKey.generate().private_bytes_raw()).decode()


def generate_preshared_key() -> str:
    return base64.b64encode(secrets.token_bytes(KEY_BYTES)).decode()


def generate_psk() -> str:
    """Letters and digits, a letter first: some vendors take no other, and `0x` would mean hex."""
    rest = (secrets.choice(string.ascii_letters + string.digits) for _ in range(PSK_LENGTH - 1))
    return secrets.choice(string.ascii_letters) + "".join(rest)


def public_key_of(private_key: str) -> str:
    key = X25519PrivateKey.from_private_bytes(base64.b64decode(private_key))
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()
