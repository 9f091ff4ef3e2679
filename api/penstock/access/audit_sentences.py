"""Audit entries as sentences. They are worded as they are read, so older ones read as well."""

import re
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Literal

from pydantic import Field

from penstock.access.audit import OWN_REVISION, VARIOUS, StoredEntry
from penstock.access.audit_routes import Deed, RouteWords
from penstock.config.problems import quote

_NAMED_TOKENS = 5
_ACTORS = {
    "nobody": "Someone",
    "console root": "Root at the console",
    "Penstock": "The gateway",
    "--config": "The configuration file",
}
_NOT_REQUESTS = {
    VARIOUS: Deed("make", "various other requests"),
    "penstock token create": Deed("add", "a token"),
}
# For an entry that holds no reason: an earlier release's, or one that stands for many.
_REASONS = {
    400: "The request could not be read.",
    401: "The credentials were wrong.",
    403: "It was not allowed.",
    404: "What it named did not exist.",
    409: "It clashed with the configuration or the state of the gateway.",
    412: "What it was to change had changed meanwhile.",
    413: "The request was too large.",
    422: "A value was not valid.",
    503: "The agent, the dataplane or the disk was not available.",
}


class AuditEntry(StoredEntry):
    sentence: str = Field(description="Who did or tried what, in words.")
    outcome: Literal["done", "dry_run", "refused", "throttled", "failed"]
    revision: int | None = Field(description="The one that it made or confirmed.")


class Narrator:
    def __init__(
        self, routes: Iterable[tuple[str, str, str]], token_name: Callable[[int], str | None]
    ) -> None:
        """The routes are as `RouteWords` takes them."""
        self._token_name = token_name
        self._words = RouteWords(routes, self._token)

    def describe(self, entry: StoredEntry) -> AuditEntry:
        detail, revision, reason = entry.detail or "", None, entry.reason
        if made := re.match(r"Revision (\d+)(: |$)", detail):
            detail, revision = detail[made.end() :], int(made[1])
        detail = self._with_names(entry.action, detail.removeprefix("Dry run: "))
        if entry.status >= HTTPStatus.BAD_REQUEST:
            reason = reason or _REASONS.get(entry.status, "The gateway failed; its log says where.")
        sentence = self._sentence(entry, _as_clause(detail), made_revision=revision is not None)
        words = {"sentence": f"{sentence}.", "outcome": _outcome(entry), "reason": reason}
        return AuditEntry.model_validate(dict(entry) | words | {"revision": revision})

    def _sentence(self, entry: StoredEntry, detail: str, *, made_revision: bool) -> str:
        who = _who(entry.actor)
        if entry.action == "upgrade":
            return f"The upgrade {detail}"
        if entry.action == OWN_REVISION:
            return f"{who} {detail}"
        deed = _NOT_REQUESTS.get(entry.action) or self._words.deed_of(entry.action)
        if entry.status >= HTTPStatus.BAD_REQUEST:
            said = f"{who} tried to {deed.present}"
        elif entry.dry_run:
            said = f"{who} asked what it would do to {deed.present}"
        elif made_revision and deed.is_plain_edit and detail:
            return f"{who} {detail}"
        else:
            said = f"{who} {deed.past}"
        runs_on = not detail or detail.startswith(("as ", "on "))
        return f"{said} {detail}".rstrip() if runs_on else f"{said}: {detail}"

    def _with_names(self, action: str, detail: str) -> str:
        """A detail gives tokens by their numbers, as programs want them."""
        if action == "upgrade":
            return re.sub(r"^(\w+ token) \d+, (.*?['\"]),", r"\1 \2", detail)
        if action.startswith(("PATCH /api/v1/users/", "DELETE /api/v1/users/")):
            return re.sub(r"(?<= token)(s?) ([\d, ]+)$", self._tokens, detail)
        return re.sub(r"^(Token \d+,|User) (?=['\"])", "", detail)

    def _tokens(self, listed: re.Match[str]) -> str:
        numbers = re.findall(r"\d+", listed[2])
        more = len(numbers) - _NAMED_TOKENS
        names = ", ".join(map(self._token, numbers[:_NAMED_TOKENS]))
        return f"{listed[1]} {names}" + (f" and {more:,} more" if more > 0 else "")

    def _token(self, number: str) -> str:
        is_number = re.fullmatch(r"[0-9]{1,16}", number)
        name = self._token_name(int(number)) if is_number else None
        return quote(name) if name else f"number {number if is_number else quote(number)}"


def _who(actor: str) -> str:
    kind, _, name = actor.partition(" ")
    is_account = kind in ("user", "token")
    return f"{kind.capitalize()} {quote(name)}" if is_account else _ACTORS.get(actor, actor)


def _as_clause(detail: str) -> str:
    """It keeps the capitals of a word such as IPsec."""
    clause = detail[0].lower() + detail[1:] if re.match(r"[A-Z][a-z ]", detail) else detail
    return clause.removesuffix(".")


def _outcome(entry: StoredEntry) -> str:
    if entry.status < HTTPStatus.BAD_REQUEST:
        return "dry_run" if entry.dry_run else "done"
    if entry.status == HTTPStatus.TOO_MANY_REQUESTS:
        return "throttled"
    return "refused" if entry.status < HTTPStatus.INTERNAL_SERVER_ERROR else "failed"
