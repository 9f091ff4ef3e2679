"""The secrets that an export, a backup or HTTPS needs."""

from penstock.agent.agent import Agent
from penstock.channel.messages import KeyedCertificate
from penstock.channel.operations import SecretOperations
from penstock.revisions.configuration import with_secrets
from penstock.revisions.edits import locate
from penstock.revisions.vault import Json

_CERTIFICATE_POLL_SECONDS, _CERTIFICATE_POLLS = 0.25, 40


class SecretService(SecretOperations):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def document(self) -> Json:
        return with_secrets(self._agent.current.configuration.document)

    def preshared_key(self, tunnel: str, peer: str) -> str | None:
        configuration = self._agent.current.configuration
        (_, index, _, place), _ = locate(configuration.public, ["wireguard", tunnel, "peers", peer])
        key = configuration.document.wireguard[int(index)].peers[int(place)].preshared_key
        return key.get_secret_value() if key else None

    def ipsec_tunnel(self, name: str) -> Json:
        configuration = self._agent.current.configuration
        (_, index), entry = locate(configuration.public, ["ipsec", name])
        psk = configuration.document.ipsec[int(index)].psk
        return {**entry, "psk": psk and psk.get_secret_value(), "private_key": None}

    def certificate(self, unless: str | None, wait: bool) -> KeyedCertificate | None:
        for _ in range(_CERTIFICATE_POLLS):
            management = self._agent.current.configuration.document.management
            if not wait or management.certificate != unless:
                break
            if self._agent.jobs.closed.wait(_CERTIFICATE_POLL_SECONDS):
                break
        if management.certificate and management.private_key:
            return KeyedCertificate(
                management.certificate, management.private_key.get_secret_value()
            )
        return None
