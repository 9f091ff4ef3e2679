"""The wg-quick file for the far end of a tunnel, as text or as a QR code."""

import io
import re
from collections.abc import Sequence

import segno

from penstock.wgquick.one_line import one_line

_KEY_PLACEHOLDER = (
    "# Replace the placeholder with this end's private key. The gateway does not keep it.",
    "PrivateKey = <your private key>",
)
_PLAIN_VALUE = re.compile(r"[\w.:/+=\[\]-]+")
_MOST_QR_BYTES = 2_953
_QUIET_ZONE = 4  # modules; the QR standard's margin


def far_side_file(
    *,
    private_key: str | None,
    addresses: Sequence[str],
    gateway_public_key: str,
    preshared_key: str | None,
    endpoint: str | int,
    allowed_ips: Sequence[str],
    persistent_keepalive: int,
    listen_port: int | None,
    mtu: int,
    title: str,
    dns: Sequence[str] = (),
) -> str:
    """`title` is any text. Raises ValueError for another value that was not validated. While the
    gateway has no address, `endpoint` is only its port."""
    lines = [
        f"# {one_line(title)}".rstrip(),
        "[Interface]",
        *(_setting("PrivateKey", private_key) or _KEY_PLACEHOLDER),
        *_setting("Address", *addresses),
        *_setting("DNS", *dns),
        *_setting("ListenPort", listen_port),
        *_setting("MTU", mtu),
        "",
        "[Peer]",
        *_setting("PublicKey", gateway_public_key),
        *_setting("PresharedKey", preshared_key),
        *_endpoint(endpoint),
        *_setting("AllowedIPs", *allowed_ips),
        *_setting("PersistentKeepalive", persistent_keepalive),
    ]
    return "\n".join(lines) + "\n"


def qr_code_svg(text: str) -> str | None:
    """Black on white, scaling to the space that it is given. None if the text is too long."""
    if (code := _qr_code(text)) is None:
        return None
    svg = io.BytesIO()
    code.save(svg, kind="svg", border=_QUIET_ZONE, light="white", omitsize=True, xmldecl=False)
    return svg.getvalue().decode()


def qr_code_text(text: str) -> str | None:
    """Block characters, for a terminal with light text on dark. None if the text is too long."""
    if (code := _qr_code(text)) is None:
        return None
    drawing = io.StringIO()
    code.terminal(drawing, border=_QUIET_ZONE, compact=True)
    return drawing.getvalue()


def _endpoint(endpoint: str | int) -> list[str]:
    """As a comment the gap leaves the file usable by a peer that the gateway initiates to."""
    if isinstance(endpoint, int):
        return [f"# Endpoint = <the gateway's address>:{endpoint}"]
    return _setting("Endpoint", endpoint)


def _setting(name: str, *values: str | int | None) -> list[str]:
    """No line where there is no value, since `wg` refuses an empty one."""
    texts = [str(value) for value in values if value]
    if not all(_PLAIN_VALUE.fullmatch(text) for text in texts):
        raise ValueError(f"{name} holds a character that cannot stand in a wg-quick file")
    return [f"{name} = {', '.join(texts)}"] if texts else []


def _qr_code(text: str) -> segno.QRCode | None:
    if len(text) > _MOST_QR_BYTES:  # segno would first encode all of it
        return None
    try:
        # Given text, segno prefers Latin-1 and Shift JIS; the WireGuard apps expect UTF-8.
        return segno.make_qr(text.encode(), mode="byte")
    except segno.DataOverflowError:
        return None
