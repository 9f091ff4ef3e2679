"""Linux as a subsystem: the gateway's hold on it, and the repair of what others change."""

from collections.abc import Mapping

from penstock.config.model import Document
from penstock.host.layout import Layout
from penstock.host.network import Network, linux_devices
from penstock.host.repairs.drift import Device, Intent
from penstock.host.repairs.mender import Mender
from penstock.host.tuntap import DeviceLink
from penstock.supervision.subsystem import Subsystem


class Host(Subsystem):
    """The dataplane changes it, as their steps interleave, and then says what to `keep`."""

    def __init__(self, owner: str) -> None:
        self.network = Network(owner)
        self.mender = Mender()

    def keep(
        self,
        document: Document,
        layout: Layout,
        indexes: dict[str, int],
        links: Mapping[str, DeviceLink],
    ) -> None:
        """`links` are the devices' own."""
        devices = {}
        for name, port in linux_devices(document).items():
            if claim := self.network.claims.get(name):
                own = links[str(port.device)]
                needed = own._replace(mtu=max(own.mtu, port.mtu or 0))
                devices[name] = Device(port, claim, needed, name in self.network.filtered)
        self.mender.follow(Intent(layout, indexes, devices))

    def tend(self) -> None:
        """It may raise NewDataplaneNeededError."""
        self.mender.tend()

    def end(self) -> None:
        self.mender.forget()

    def close(self, *, after_failure: bool) -> None:
        try:
            self.network.release(after_failure=after_failure)
        finally:
            self.mender.close()
