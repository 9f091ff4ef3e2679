"""The certificate for HTTPS."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Body, Request
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock.app.certificate_review import find_misfit
from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor
from penstock.app.guard import make_router, needs
from penstock.app.transport.https import is_unconfirmed, uploaded_certificate
from penstock.config.model import Management
from penstock.config.pem import chain_as_pem, clean_key, read_certificates, split_key
from penstock.config.problems import ConfigError, Problem
from penstock.config.tls import server_context
from penstock.revisions.certificates import details_in, why_out_of_date
from penstock.revisions.vault import REFERENCE_PREFIX
from penstock.views import View
from penstock.views.changes import CertificateDetails

router = make_router("access", prefix="/api/v1/certificate")

Read = TypeVar("Read")


class ServedCertificate(View):
    is_uploaded: bool = Field(description="The configuration has one.")
    details: CertificateDetails | None = Field(description="Null with plain HTTP.")
    unused: CertificateDetails | None = Field(description="With plain HTTP, the uploaded one.")
    is_unconfirmed: bool = Field(description="A change of it is waiting for confirmation.")
    warnings: list[str] = Field(description="Why a client at this address would refuse it.")


@router.get("", openapi_extra=needs("admin"))
def get_certificate(request: Request, visit: ThisVisit) -> ServedCertificate:
    """The one that new connections get."""
    uploaded, self_signed = uploaded_certificate(visit.services), visit.services.self_signed
    details, warnings = next(iter(details_in(uploaded or self_signed)), None), []
    if details and self_signed:
        warnings = find_misfit(details.names, visit, request.headers.get("host"))
        if why := why_out_of_date(details):
            warnings.insert(0, f"The certificate {why}.")
    return ServedCertificate(
        is_uploaded=bool(uploaded),
        details=details if self_signed else None,
        unused=None if self_signed else details,
        is_unconfirmed=is_unconfirmed(visit.services, uploaded),
        warnings=warnings,
    )


@router.put("", **CHANGE, openapi_extra=needs("admin"))
def put_certificate(
    pair: Annotated[SkipValidation[Management], Body()], editor: ThisEditor
) -> JSONResponse:
    """New connections get this certificate. Confirm over one of them, or it is rolled back.
    `certificate` may hold the key too. With no key at all, the uploaded one's is kept."""
    return editor.change("merge", ["management"], _sorted_out(pair))


@router.delete("", **CHANGE, openapi_extra=needs("admin"))
def delete_certificate(editor: ThisEditor) -> JSONResponse:
    """Goes back to the self-signed one. That too must be confirmed."""
    return editor.change("merge", ["management"], {"certificate": None, "private_key": None})


def _sorted_out(pair: object) -> object:
    """The certificates in one field and the key in the other, whichever they came in."""
    if not isinstance(pair, dict) or not isinstance(text := pair.get("certificate"), str):
        return pair
    chain, its_key = split_key(text)
    key = pair.get("private_key") or its_key
    if not isinstance(key, str) or key.strip().startswith(REFERENCE_PREFIX):
        return pair | {"certificate": _read("certificate", _clean_chain, chain)}
    clean = _read("private_key", clean_key, key)
    chain = _read("certificate", _clean_chain, f"{chain}\n{split_key(key)[0]}")
    # The model checks this too, but cannot say which field is at fault.
    _read("private_key", partial(server_context, chain), clean)
    return pair | {"certificate": chain, "private_key": clean}


def _clean_chain(text: str) -> str:
    return chain_as_pem(read_certificates(text))


def _read(field: str, read: Callable[[str], Read], text: str) -> Read:
    try:
        return read(text)
    except ValueError as error:
        raise ConfigError([Problem((field,), str(error))]) from None
