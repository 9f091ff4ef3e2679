"""Gives each new connection the certificate of the revision in force."""

import ssl
import threading
import time
from contextlib import suppress

from penstock.app.context import Services
from penstock.channel.operations import Operations
from penstock.config.tls import server_context
from penstock.errors import PenstockError


class Https:
    def __init__(self, self_signed: ssl.SSLContext, agent: Operations) -> None:
        self.context = self._current = self_signed
        self._agent = agent
        self._lock = threading.Lock()
        self._uploaded: str | None = None
        # A resumed session shows no certificate, so a bad one could be confirmed over it.
        self_signed.num_tickets = 0
        self_signed.options |= ssl.OP_NO_TICKET
        # Called for every handshake, whether or not it names a server.
        self_signed.sni_callback = lambda connection, *_: setattr(
            connection, "context", self._current
        )

    def renew(self) -> None:
        with self._lock, suppress(PenstockError):
            pair = self._agent.secrets.certificate(unless=None, wait=False)
            self._current = server_context(*pair) if pair else self.context
            self._uploaded = pair.certificate if pair else None

    def follow_agent(self) -> None:
        """For a thread of its own: a rollback comes with no request."""
        while True:
            try:
                self._agent.secrets.certificate(unless=self._uploaded, wait=True)
            except PenstockError:
                time.sleep(1)
            self.renew()


def uploaded_certificate(services: Services) -> str | None:
    """With HTTPS, it is being served by the time that this returns, even just after a rollback."""
    pem: str | None = services.agent.document.entry(["management"]).get("certificate")
    services.renew_certificate()
    return pem


def is_unconfirmed(services: Services, uploaded: str | None) -> bool:
    """Whether a rollback is due that would bring another certificate back."""
    if not (pending := services.agent.status.read().pending):
        return False
    before = services.agent.revisions.document(pending.revision - 1)
    return bool(before["management"].get("certificate") != uploaded)
