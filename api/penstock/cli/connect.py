"""The two ways to a gateway: its socket on this machine, and its URL."""

import os
import re
import ssl
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import click
import httpx

from penstock.cli.client import Client
from penstock.cli.files import read_secret
from penstock.cli.trust import PinningClient, cause_of, context_trusting
from penstock.errors import PenstockError
from penstock.state import StateDirectory

_CONNECT_SECONDS = 10
_NOT_RUNNING = "start `penstock serve`, or name another with --state-dir or --url"
_EXAMPLE_URL = "https://192.0.2.1:8443"


def _patience(seconds: float) -> httpx.Timeout:
    return httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))


class _LocalTransport(httpx.BaseTransport):
    def __init__(self, path: Path) -> None:
        self._path = path

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        from penstock.host.sockets import short_address

        no_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares loading the authorities
        try:
            with (
                short_address(self._path) as address,
                httpx.HTTPTransport(uds=address, verify=no_tls) as transport,
            ):
                response = transport.handle_request(request)
                response.read()
                return response
        except OSError as error:
            raise httpx.ConnectError(str(error)) from error


def connect_locally(directory: Path, timeout: float) -> Client:
    def advice_for(error: Exception) -> str:
        if cause_of(error, PermissionError):
            return "only root may, so use sudo, or --url with a token"
        if isinstance(error, httpx.TimeoutException):
            return "it does not answer, so see the log of `penstock serve`"
        return _NOT_RUNNING

    http = httpx.Client(
        base_url="http://localhost",
        transport=_LocalTransport(StateDirectory(directory).local_socket),
        timeout=_patience(timeout),
        trust_env=False,
    )
    return Client(http, f"in {click.format_filename(directory)}", advice_for)


def connect_remotely(
    address: str, token_file: Path | None, ca_file: Path | str | None, timeout: float
) -> Client:
    url = _parse_url(address)
    is_loopback = _is_loopback(url.host)
    if url.scheme == "http" and not is_loopback:
        raise PenstockError(f"The token would go to {url} in clear: use https://.")
    headers = {"Authorization": f"Bearer {_token(token_file)}"}
    context = context_trusting(ca_file)
    try:
        http = PinningClient(
            context,
            base_url=url,
            headers=headers,
            timeout=_patience(timeout),
            trust_env=not is_loopback,
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        raise PenstockError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an HTTP proxy's URL: unset it."
        ) from None
    return Client(http, f"at {url}", _remote_advice)


def _parse_url(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(address.strip())
        has_extras = url.userinfo or url.query or url.fragment or (url.port or 0) > 65535
        if url.scheme in ("http", "https") and url.host and not has_extras:
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/api/v1"))
    # It is not shown, since it may hold a password.
    raise PenstockError(f"--url or PENSTOCK_URL must be like {_EXAMPLE_URL}.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _token(file: Path | None) -> str:
    token = (read_secret(file) if file else os.environ.get("PENSTOCK_TOKEN", "")).strip()
    if not re.fullmatch(r"[!-~]{1,200}", token):
        raise PenstockError(
            "A URL needs a token: put one from `penstock token create`, and nothing else, in"
            " PENSTOCK_TOKEN or in the --token-file."
        )
    return token


def _remote_advice(error: Exception) -> str:
    if untrusted := cause_of(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({untrusted.verify_message.rstrip('.')}), so give"
            " --ca-file a copy of it; a self-signed one is tls/certificate.pem in its state"
            " directory"
        )
    if isinstance(error, httpx.ProxyError):
        return "the proxy refuses, so put the gateway in NO_PROXY"
    if cause_of(error, ssl.SSLError) or isinstance(error, httpx.ReadError | httpx.ProtocolError):
        return "check the port, and use http:// if it listens on loopback and https:// if not"
    reason = getattr(cause_of(error, OSError), "strerror", None) or "no answer"
    return f"check the address, and that `penstock serve` listens there ({reason.lower()})"
