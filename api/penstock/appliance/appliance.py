"""What the agent does on the appliance, beside what it does anywhere."""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Literal

from penstock.appliance.boot import Boot, arguments_for
from penstock.appliance.management import ManagementPort
from penstock.appliance.places import Places
from penstock.appliance.settings import Settings
from penstock.appliance.updates import Updates
from penstock.appliance.views import ApplianceState
from penstock.config.model import Document
from penstock.config.problems import ConfigError, Problem
from penstock.config.values import Device, IPAddress
from penstock.errors import PenstockError
from penstock.hardware.machine import BootNeeds
from penstock.host.commands import run_tool
from penstock.host.namespace import entered
from penstock.host.resolver import look_up
from penstock.supervision.stop import Stop
from penstock.views.status import ApplianceSummary

_REPLY_SECONDS = 1

log = logging.getLogger(__name__)


class Appliance:
    """For any thread."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._port = ManagementPort(
            places.management_namespace, places.state / "management", Settings(places).apply
        )
        self.boot = Boot(places)
        self.updates = Updates(places, self.boot)
        self.seed_fault: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = Stop()
        thread = threading.Thread(target=self._port.run, args=(stop,), name="management")
        thread.start()
        try:
            yield
        finally:
            stop.request()
            thread.join()

    def look_up(self, name: str, families: Collection[int]) -> IPAddress:
        """Name servers are reached by the management port."""
        with entered(self._places.management_namespace):
            return look_up(name, families)

    def check(self, old: Document, new: Document) -> None:
        if self.boot.is_on_trial:
            raise PenstockError(
                "This version is on trial, and a fallback would lose the change: try again in a"
                " minute."
            )
        nic = self._port.nic
        for index, port in enumerate(new.ports):
            if nic and port.device == Device("linux", nic.name):
                cause = f"{nic.name} is the management port: choose another NIC"
                raise ConfigError([Problem(("ports", index, "device"), cause)])
        if (mac := new.system.management_port) in (None, old.system.management_port):
            return
        nics = [*filter(None, [nic]), *self._port.spare_nics(new)]
        if mac not in [nic.mac for nic in nics]:
            offer = ", ".join(f"{nic.mac} ({nic.name})" for nic in nics) or "none"
            cause = f"no free NIC has the MAC {mac}; there are: {offer}"
            raise ConfigError([Problem(("system", "management_port"), cause)])

    def follow(self, document: Document) -> None:
        self._port.follow(document)

    def plan_next_boot(self, needs: BootNeeds) -> None:
        try:
            self.boot.change(**arguments_for(needs))
        except PenstockError as error:  # the gateway runs without them
            log.error("%s", error)

    def summary(self) -> ApplianceSummary:
        return ApplianceSummary(
            reboot_pending=self.boot.waiting_for_reboot(), has_grafana=self._places.grafana.exists()
        )

    def state(self, document: Document) -> ApplianceState:
        boot, record = self.boot, self.boot.record
        failed = run_tool("systemctl", "list-units", "--failed", "--plain", "--no-legend")
        return ApplianceState(
            **dict(self.summary()),
            version=boot.version,
            slot=boot.slot,
            is_on_trial=boot.is_on_trial,
            other_version=record.version_of(boot.other_slot) or None,
            other_is_next=record.trial == boot.other_slot,
            other_has_failed=record.tried == boot.other_slot,
            update=self.updates.stage,
            management_port=self._port.nic,
            spare_cards=self._port.spare_nics(document),
            clock_is_set=self._places.clock_is_set.exists(),
            failed_units=[line.split()[0] for line in failed.splitlines() if line.strip()],
            seed_fault=self.seed_fault,
        )

    def shut_down(self, how: Literal["reboot", "poweroff"]) -> None:
        """In a moment, so that the reply and the audit log come first."""
        if self.updates.stage == "installing":
            raise PenstockError("An update is being installed: wait for it.")
        threading.Timer(_REPLY_SECONDS, run_tool, ("systemctl", how)).start()
