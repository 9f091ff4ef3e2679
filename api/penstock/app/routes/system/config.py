"""The whole document, its sections, and its revisions."""

from typing import Annotated

from fastapi import Body, Path, Query, Request
from fastapi.responses import JSONResponse
from pydantic import SkipValidation

from penstock.app.context import ThisVisit, Visit
from penstock.app.editing import CHANGE, ThisEditor, shown, terms_of
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Before, Limit, Page, page_of
from penstock.app.replies import Reply, relayed
from penstock.config.model import Document
from penstock.views.changes import Revision, RevisionEntry
from penstock.views.status import Status

router = make_router("configuration")

RevisionNumber = Annotated[int, Path(ge=1, le=2**53)]
Meant = Annotated[
    int | None, Query(ge=1, le=2**53, description="Refused if another revision is the one waiting.")
]


@router.get("/config", response_model=Document, openapi_extra=needs("viewer"))
def get_config(visit: ThisVisit) -> JSONResponse:
    """The document. A secret reads as `secret:ID`, which keeps it when it is put back."""
    return shown(visit)


@router.put("/config", **CHANGE, openapi_extra=needs("operator", large_body=True))
def put_config(
    document: Annotated[SkipValidation[Document], Body()], editor: ThisEditor
) -> JSONResponse:
    """Applies the difference. Takes YAML too. Ports, `dataplane` and `management` need an admin."""
    return editor.change("replace", [], document)


@router.post("/config/confirm", response_model=Status, openapi_extra=needs("operator"))
def confirm_change(visit: ThisVisit, revision: Meant = None) -> JSONResponse:
    """Keeps the revision that is waiting for confirmation."""
    visit.agent.revisions.confirm(revision, terms_of(visit))
    return _status_after(visit)


@router.post("/config/cancel", response_model=Status, openapi_extra=needs("operator"))
def cancel_change(visit: ThisVisit, revision: Meant = None) -> JSONResponse:
    """Rolls the revision that is waiting for confirmation back, without waiting."""
    visit.agent.revisions.cancel(revision, terms_of(visit))
    visit.services.renew_certificate()
    return _status_after(visit)


def _status_after(visit: Visit) -> JSONResponse:
    status = visit.agent.status.read()
    visit.detail = f"Revision {status.revision}"
    return Reply(status)


@router.get("/revisions", response_model=Page[RevisionEntry], openapi_extra=needs("viewer"))
def list_revisions(
    request: Request, visit: ThisVisit, cursor: Before = None, limit: Limit = DEFAULT_LIMIT
) -> JSONResponse:
    """The history, the newest first."""
    entries = visit.agent.revisions.entries(before=cursor, limit=limit + 1)
    return Reply(page_of(request, entries, limit, lambda entry: entry.number))


@router.get("/revisions/{number}", response_model=Revision, openapi_extra=needs("viewer"))
def get_revision(number: RevisionNumber, visit: ThisVisit) -> JSONResponse:
    """A revision, with its difference from the one before."""
    return relayed(visit.agent.revisions.revision, number)


@router.get("/revisions/{number}/config", response_model=Document, openapi_extra=needs("viewer"))
def get_revision_config(number: RevisionNumber, visit: ThisVisit) -> JSONResponse:
    """The document as it was then."""
    return relayed(visit.agent.revisions.document, number)


@router.post("/revisions/{number}/rollback", **CHANGE, openapi_extra=needs("operator"))
def roll_back(number: RevisionNumber, editor: ThisEditor) -> JSONResponse:
    """Applies that revision's document, as a new revision."""
    outcome = editor.visit.agent.revisions.roll_back(number, editor.terms)
    return editor.respond(outcome, outcome)
