"""Files of certificates and keys, as PEM whatever form they have."""

import re
from pathlib import Path

from penstock.cli.files import decoded, read_bytes, source_of
from penstock.errors import PenstockError

_DER_START = re.compile(rb"\x30([\x80-\x84]|.\x02\x01)", re.DOTALL)  # of an ASN.1 sequence


def read_chain_file(file: Path) -> tuple[str, str | None]:
    """The certificates, and apart from them the private key if the file holds that too."""
    from penstock.config.pem import split_key

    return split_key(_read_pem(file, "CERTIFICATE"))


def read_key_file(file: Path) -> str:
    return _read_pem(file, "PRIVATE KEY")


def read_ca_file(file: Path) -> str:
    """Plain PEM is not parsed, as that would slow every command."""
    if "BEGIN CERTIFICATE" in (text := _read_pem(file, "PKCS7")):
        return text
    from penstock.config.pem import chain_as_pem, read_certificates

    return chain_as_pem(read_certificates(text))


def _read_pem(file: Path, label: str) -> str:
    """What reads DER goes by its content, and not by the label."""
    if not (data := read_bytes(file)).strip():
        raise PenstockError(f"{source_of(file)}: is empty")
    if not _DER_START.match(data):
        return decoded(data, file)
    from penstock.config.pem import block_of

    return block_of(label, data)
