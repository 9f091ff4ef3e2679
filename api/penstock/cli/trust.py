"""Which certificate is the gateway's.

One that an authority signed must name the address. One that is itself in --ca-file need not,
since a gateway cannot know all the addresses by which it is reached.
"""

import re
import ssl
from pathlib import Path
from typing import Any, TypeVar

import httpx

from penstock.cli.pem_files import read_ca_file
from penstock.errors import PenstockError

_NAME_MISMATCHES = (62, 64)  # OpenSSL's codes, for a host name and for an IP address
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")

Error = TypeVar("Error", bound=BaseException)


def cause_of(error: BaseException | None, kind: type[Error]) -> Error | None:
    while error and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, kind) else None


def context_trusting(ca_file: Path | str | None) -> ssl.SSLContext:
    if not ca_file:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a pinned one needs no issuer
    try:
        pems = _PEM.findall(read_ca_file(Path(ca_file)))
        pinned = [ssl.PEM_cert_to_DER_cert(pem) for pem in pems]
        context.load_verify_locations(cadata=b"".join(pinned))
    except (ssl.SSLError, ValueError):
        raise PenstockError(f"{ca_file} does not hold a certificate in PEM form.") from None

    def require_pinned(connection: ssl.SSLSocket | ssl.SSLObject) -> None:
        if not context.check_hostname and connection.getpeercert(binary_form=True) not in pinned:
            raise _wrong_name()

    class PinnedSocket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            require_pinned(self)

    class PinnedObject(ssl.SSLObject):  # for TLS inside that to an https:// proxy
        def do_handshake(self) -> None:
            super().do_handshake()
            require_pinned(self)

    context.sslsocket_class, context.sslobject_class = PinnedSocket, PinnedObject
    return context


def _wrong_name() -> ssl.SSLCertVerificationError:
    error = ssl.SSLCertVerificationError()
    error.verify_code, error.verify_message = _NAME_MISMATCHES[0], "it is for another address"
    return error


class PinningClient(httpx.Client):
    def __init__(self, context: ssl.SSLContext, **settings: Any) -> None:
        super().__init__(verify=context, **settings)
        self._context = context

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            return super().send(request, **options)
        except httpx.ConnectError as error:
            refusal = cause_of(error, ssl.SSLCertVerificationError)
            has_pins = self._context.sslsocket_class is not ssl.SSLSocket
            if not (has_pins and refusal and refusal.verify_code in _NAME_MISMATCHES):
                raise
        # Nothing was sent. From here on, only the very certificate will do.
        self._context.check_hostname = False
        return super().send(request, **options)
