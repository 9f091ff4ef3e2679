"""The history, and going back in it."""

from penstock.agent.agent import Agent
from penstock.agent.services.document import require_match
from penstock.channel.messages import Terms
from penstock.channel.operations import RevisionOperations
from penstock.revisions import difference
from penstock.revisions.refusals import refusing_part
from penstock.revisions.roles import needs_admin
from penstock.revisions.vault import Json
from penstock.views.changes import Outcome, Revision, RevisionEntry


class RevisionService(RevisionOperations):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def entries(self, before: int | None, limit: int) -> list[RevisionEntry]:
        store = self._agent.store
        return store.entries(store.latest + 1 if before is None else before, limit)

    def revision(self, number: int) -> Revision:
        store = self._agent.store
        entry = store.entry(number)
        document = store.document(number)
        steps = difference.compare(store.document(number - 1), document)
        way_back = difference.compare(self._agent.current.configuration.public, document)
        return Revision(
            **dict(entry),
            difference=difference.describe(steps),
            rollback_needs="admin" if needs_admin(way_back) else "operator",
        )

    def document(self, number: int) -> Json:
        self._agent.store.entry(number)
        return self._agent.store.document(number)

    def roll_back(self, number: int, terms: Terms) -> Outcome:
        def job() -> Outcome:
            require_match(self._agent.current, terms, [])
            self._agent.store.entry(number)
            data = self._agent.store.document(number)
            summary = f"Rolled back to revision {number}"
            with refusing_part(data, ()):
                return self._agent.change(data, terms, summary, as_stored=True)

        return self._agent.jobs.run(job)

    def confirm(self, number: int | None, terms: Terms) -> None:
        self._agent.jobs.run(lambda: self._agent.confirm(number, is_admin=terms.is_admin))

    def cancel(self, number: int | None, terms: Terms) -> None:
        agent = self._agent
        agent.jobs.run(lambda: agent.cancel(number, terms.author, is_admin=terms.is_admin))
