"""How the dataplane's SAs of one tunnel differ from those that charon lists."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from penstock.ipsec.ike.sas import Child, IkeSa


class InstalledSa(BaseModel, frozen=True):
    """As the dataplane lists it."""

    spi: int
    inbound: bool
    destination: str
    expired: bool = False


class Gap(NamedTuple):
    """A child that cannot carry traffic both ways."""

    sa: IkeSa
    child: Child
    direction: str


def find_gaps(sas: Sequence[IkeSa], installed: Sequence[InstalledSa]) -> list[Gap]:
    """After a rekey by the far end, the old child sends for the new one until it is deleted."""
    usable = {(f"{each.spi:08x}", each.inbound) for each in installed if not each.expired}
    gaps = []
    for sa in sas:
        sending = {c.reqid for c in sa.child_sas.values() if (c.spi_out, False) in usable}
        for child in (child for child in sa.children if child.spi_in):
            if child.reqid not in sending:
                gaps.append(Gap(sa, child, "outbound"))
            elif (child.spi_in, True) not in usable:
                gaps.append(Gap(sa, child, "inbound"))
    return gaps


def find_strays(sas: Sequence[IkeSa], installed: Sequence[InstalledSa]) -> list[InstalledSa]:
    """Those that nothing would ever rekey or remove."""
    children = [child for sa in sas for child in sa.child_sas.values()]
    listed = {(c.spi_in, True) for c in children} | {(c.spi_out, False) for c in children}
    return [each for each in installed if (f"{each.spi:08x}", each.inbound) not in listed]
