"""A gateway's IPsec tunnel, as both ends need to know it."""

import secrets
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab import addresses
from lab.addresses import Dual
from lab.wait import PATIENCE
from penstock.dataplane.client import DataplaneClient
from penstock.ipsec.ike.session import Session, session_at
from penstock.ipsec.ike.settings import VICI_SOCKET
from penstock.state import StateDirectory


@dataclass
class IpsecTunnel:
    """Its number decides its addresses. Unless `settings` adds some, it has few fields."""

    number: int
    remote: str  # the far end's outer address, as the gateway sees it
    psk: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    settings: dict[str, Any] = field(default_factory=dict)  # None leaves a field out

    @property
    def name(self) -> str:
        return str(self.settings.get("name", f"ipsec{self.number}"))

    @property
    def host(self) -> Dual:
        """An address behind the far end."""
        return addresses.branch(self.number, 2)

    @property
    def local(self) -> str:
        """The gateway's outer address."""
        return addresses.GATEWAY_WAN[6 if ":" in self.remote else 4]

    def document(self) -> dict[str, Any]:
        entry = {
            "name": self.name,
            "remote": self.remote,
            "psk": self.psk,
            "local_subnets": addresses.LAN_PREFIX.both(),
            "remote_subnets": addresses.branch_prefix(self.number).both(),
            **self.settings,
        }
        return {name: value for name, value in entry.items() if value is not None}

    def installed_sas(self, state_dir: Path) -> list[dict[str, Any]]:
        """As the gateway's dataplane lists them."""
        return list(DataplaneClient(state_dir).request("sas.list", name=self.name)["sas"])


def gateways_charon(state_dir: Path) -> AbstractContextManager[Session]:
    """Behind the agent's back."""
    return session_at(StateDirectory(state_dir).ike / VICI_SOCKET, PATIENCE)
