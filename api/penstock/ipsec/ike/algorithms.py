"""Proposals as strongSwan takes them, and its names of algorithms in words."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import groupby

from penstock.config.model import Cipher, IpsecConnection

_KEYWORDS: dict[Cipher, str] = {
    "aes128gcm": "aes128gcm16",
    "aes256gcm": "aes256gcm16",
    "chacha20poly1305": "chacha20poly1305",
    "aes256cbc": "aes256",
    "aes128cbc": "aes128",
}
_HASHES = ["sha256", "sha384", "sha512"]
_PRFS = [f"prf{name}" for name in _HASHES]

# The first pattern that matches a whole name gives its words.
_WORDS = [
    (r"AES_GCM_16_(\d+)", r"AES-\1-GCM"),
    (r"AES_([GC]CM)_(\d+)_(\d+)", r"AES-\3-\1 with a tag of \2 bytes"),
    (r"(AES|CAMELLIA)_(CBC|CTR)_(\d+)", r"\1-\3-\2"),
    (r"CHACHA20_POLY1305(_256)?", "ChaCha20-Poly1305"),
    (r"(3?DES|BLOWFISH|CAST|IDEA)_CBC(_\d+)?", r"\1"),
    (r"(PRF_)?HMAC_SHA2_(\d+)(_\d+)?", r"SHA-\2"),
    (r"(PRF_)?HMAC_SHA1(_\d+)?", "SHA-1"),
    (r"(PRF_)?HMAC_MD5(_\d+)?", "MD5"),
    (r"CURVE_(\d+)", r"Curve\1"),
]
_WEAK = re.compile(
    r"3?DES|BLOWFISH|CAST|IDEA|NULL.*|MD5|SHA-1|.* with a tag of (8|12) bytes"
    r"|MODP-(768|1024|1536|1024-160|2048-224|2048-256)|ECP-(192|224)(-BP)?"
)
_UNNAMED = {"EXT_SEQ", "NO_EXT_SEQ", "MODP_NONE", "KE_NONE", ""}


def ike_proposals(
    tunnel: IpsecConnection, first_ciphers: Container[str] = (), first_groups: Container[str] = ()
) -> list[str]:
    """Those of its own algorithms that are to come first get proposals of their own."""
    first = (
        [cipher for cipher in tunnel.ciphers if cipher in first_ciphers] or tunnel.ciphers,
        [group for group in tunnel.groups if group in first_groups] or tunnel.groups,
    )
    proposals = (
        "-".join([*run, *(_HASHES if is_cbc else _PRFS), *groups])
        for ciphers, groups in (first, (tunnel.ciphers, tunnel.groups))
        for is_cbc, run in _runs(ciphers)
    )
    return list(dict.fromkeys(proposals))


def esp_proposals(tunnel: IpsecConnection, *, prefers_esn: bool = True) -> list[str]:
    """Those without PFS stand apart, as not every far end knows the group "none"."""
    numbers = ["esn", "noesn"] if prefers_esn else ["noesn", "esn"]
    return [
        "-".join([*ciphers, *(_HASHES if is_cbc else []), *groups, *numbers])
        for groups in ([tunnel.groups, []] if tunnel.pfs == "optional" else [tunnel.groups])
        for is_cbc, ciphers in _runs(tunnel.ciphers)
    ]


def _runs(ciphers: Iterable[Cipher]) -> Iterator[tuple[bool, list[str]]]:
    """One proposal cannot hold both CBC and a cipher that has a tag of its own."""
    for is_cbc, run in groupby(ciphers, key=lambda cipher: cipher.endswith("cbc")):
        yield is_cbc, [_KEYWORDS[cipher] for cipher in run]


def in_words(names: Iterable[str]) -> list[str]:
    """Each once: a hash may serve both for integrity and for deriving keys."""
    return list(dict.fromkeys(_word(name) for name in names if name not in _UNNAMED))


def offered_in(proposals: str) -> list[str]:
    """From strongSwan's text, such as `IKE:AES_CBC_128/HMAC_SHA1_96/MODP_1024, IKE:...`."""
    return in_words(re.split(r"/|(?:^|, )[A-Z]+:", proposals))


def is_weak(words: str) -> bool:
    return bool(_WEAK.fullmatch(words))


def _word(name: str) -> str:
    for pattern, words in _WORDS:
        if match := re.fullmatch(pattern, name):
            return match.expand(words)
    return name.replace("_", "-")
