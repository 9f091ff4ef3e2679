"""The SAs that charon lists, and which of a tunnel's are too many."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from penstock.config.values import IPAddress
from penstock.ipsec.ike.algorithms import in_words

# A second IKE SA is left alone this long: the far end may be moving over to it.
_SETTLING_SECONDS, _YIELDING_SECONDS = 3, 12

UNNAMED = "(unnamed)"  # the connection of an SA whose initiator has not yet named itself


class _Listed(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), frozen=True)

    uniqueid: int
    state: str
    encr_alg: str = ""
    encr_keysize: str = ""
    integ_alg: str = ""
    prf_alg: str = ""
    dh_group: str = ""
    rekey_time: int | None = None

    @property
    def algorithms(self) -> list[str]:
        """In words, without the group."""
        cipher = f"{self.encr_alg}_{self.encr_keysize}".rstrip("_")
        return in_words([cipher, self.integ_alg, self.prf_alg])

    @property
    def group(self) -> str | None:
        return next(iter(in_words([self.dh_group])), None)


class Child(_Listed):
    name: str
    reqid: int = 0  # the same for a child and the one that replaces it
    spi_in: str = ""
    spi_out: str = ""
    esn: bool = False
    encap: bool = False
    install_time: int = 0
    local_ts: list[str] = []
    remote_ts: list[str] = []


class IkeSa(_Listed):
    connection: str
    local_host: str
    local_port: int = 0
    remote_host: str
    remote_port: int = 0
    initiator: bool = False
    initiator_spi: str = ""
    established: int = Field(default=0, description="Seconds ago.")
    tasks_queued: list[str] = []
    tasks_active: list[str] = []
    child_sas: dict[str, Child] = {}

    @property
    def children(self) -> list[Child]:
        """Those that carry traffic."""
        in_use = ("INSTALLED", "UPDATING", "REKEYING")
        return [child for child in self.child_sas.values() if child.state in in_use]

    @property
    def is_initiating(self) -> bool:
        return self.initiator and self.state in ("CREATED", "CONNECTING")

    @property
    def is_negotiating(self) -> bool:
        return self.is_initiating or "CHILD_CREATE" in (*self.tasks_queued, *self.tasks_active)

    def is_astray(self, local: Container[str], remote: IPAddress | None) -> bool:
        """It uses an address that we have lost, or initiates to one that the far end has left."""
        return self.local_host not in local or (
            self.is_initiating and remote is not None and self.remote_host != str(remote)
        )


def parse_sas(event: dict[str, Any]) -> list[IkeSa]:
    """From a `list-sa` event of vici."""
    return [IkeSa.model_validate({**sa, "connection": name}) for name, sa in event.items()]


class Surplus(NamedTuple):
    sas: list[IkeSa]
    wait_seconds: int  # before they are deleted


def find_surplus(sas: Sequence[IkeSa], latest: int | None) -> Surplus:
    """When both ends have initiated, the SA that was established last stays.

    A far end that has restarted knows no other. If they crossed, the two ends differ on which
    was last; the SPIs then make one of them act well before the other.
    """
    established = [sa for sa in sas if sa.state == "ESTABLISHED"]
    if len(established) < 2:
        return Surplus([], 0)
    *others, kept = sorted(
        established, key=lambda sa: (bool(sa.children), sa.uniqueid == latest, -sa.established)
    )
    goes_first = all(kept.initiator_spi < other.initiator_spi for other in others)
    patience = _SETTLING_SECONDS if goes_first else _YIELDING_SECONDS
    # Counted from the second oldest, so that a stream of new ones cannot put it off.
    together = sorted(sa.established for sa in established)[-2]
    return Surplus(others, max(patience - together, 0))
