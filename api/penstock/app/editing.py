"""What all routes that read or change a part of the document have in common."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import Depends, Header, Query, Request
from fastapi.responses import JSONResponse

from penstock.app.certificate_review import complete_review
from penstock.app.context import ThisVisit, Visit
from penstock.app.guard import needs
from penstock.app.replies import Reply
from penstock.channel.messages import MAX_CONFIRM_SECONDS, Edited, Terms
from penstock.revisions.edits import Edit
from penstock.revisions.impact import Connection
from penstock.revisions.vault import Json
from penstock.views.changes import Outcome

Action = Literal["replace", "restore", "append", "merge", "delete"]

UNCONFIRMED: dict[int | str, Json] = {
    202: {"description": "The same body. It is in force, but is rolled back unless confirmed."}
}
CHANGE: Json = {"response_model": Outcome, "responses": UNCONFIRMED}  # for a route's decorator


def item_change(reply: type) -> Json:
    """For the decorator of a route by which an operator changes one item."""
    access = needs("operator", large_body=True)
    return CHANGE | {"response_model": reply, "openapi_extra": access}


def shown(visit: Visit, *path: str) -> JSONResponse:
    part = visit.agent.document.read(list(path))
    return _tagged(Reply(part.text.encode()), part.tag)


def terms_of(visit: Visit) -> Terms:
    assert visit.caller
    via = None
    if visit.client and visit.server:
        listener = visit.services.listens_at[0]
        via = Connection(client=visit.client, server=visit.server, listener=listener)
    return Terms(author=str(visit.caller), is_admin=visit.caller.has("admin"), via=via)


@dataclass(frozen=True)
class Editor:
    visit: Visit
    terms: Terms
    host: str | None  # the request's header

    def edit(self, action: Action, path: list[str], value: object = None) -> Edited:
        return self.visit.agent.document.edit(
            Edit(action=action, path=path, value=value), self.terms
        )

    def respond(self, outcome: Outcome, body: object, usual: int = HTTPStatus.OK) -> JSONResponse:
        complete_review(outcome.plan, self.visit, self.host)
        summary = outcome.plan.summary
        if not outcome.applied:
            self.visit.detail = f"Dry run: {summary}" if self.terms.dry_run else summary
            return Reply(body, HTTPStatus.OK)
        self.visit.detail = f"Revision {outcome.revision}: {summary}"
        response = Reply(body, HTTPStatus.ACCEPTED if outcome.pending else usual)
        if any(change.kind == "management" for change in outcome.plan.changes):
            self.visit.services.renew_certificate()
            # A confirmation over this connection would prove nothing of the new certificate.
            response.headers["Connection"] = "close"
        return response

    def change(self, action: Action, path: list[str], value: object = None) -> JSONResponse:
        """Answers with the outcome."""
        edited = self.edit(action, path, value)
        return _tagged(self.respond(edited.outcome, edited.outcome), edited.tag)

    def change_item(self, action: Action, path: list[str], value: object) -> JSONResponse:
        """Answers with the tunnel or peer as it now is, and the outcome in it."""
        edited = self.edit(action, path, value)
        body = (edited.item or {}) | {"outcome": edited.outcome}
        usual = HTTPStatus.CREATED if action == "append" else HTTPStatus.OK
        return _tagged(self.respond(edited.outcome, body, usual), edited.tag)


def _tagged(response: JSONResponse, tag: str) -> JSONResponse:
    response.headers["ETag"] = tag
    return response


async def _editor(
    request: Request,
    visit: ThisVisit,
    dry_run: Annotated[bool, Query(description="Only say what would happen.")] = False,
    confirm_within: Annotated[
        int | None,
        Query(
            ge=1,
            le=MAX_CONFIRM_SECONDS,
            description="Roll back unless confirmed in so many seconds.",
        ),
    ] = None,
    if_match: Annotated[
        str | None, Header(description="The ETag that was read; 412 if it has changed since.")
    ] = None,
) -> Editor:
    tags = None if if_match is None else [tag.strip() for tag in if_match.split(",")]
    terms = {"dry_run": dry_run, "confirm_within": confirm_within, "if_match": tags}
    return Editor(visit, terms_of(visit).model_copy(update=terms), request.headers.get("host"))


ThisEditor = Annotated[Editor, Depends(_editor)]
