"""The gateway's subsystems, and the order in which they take a configuration and end."""

from contextlib import ExitStack
from dataclasses import replace

from penstock.config.advice import Advice
from penstock.config.model import Document
from penstock.dataplane.dataplane import Dataplane
from penstock.dhcp.leases import Leases
from penstock.hardware.machine import Machine
from penstock.host.host import Host
from penstock.host.repairs.repair import NewDataplaneNeededError
from penstock.host.resolver import Resolver
from penstock.ipsec.negotiator import Negotiator
from penstock.revisions.configuration import Configuration
from penstock.revisions.renames import Renames
from penstock.state import StateDirectory
from penstock.supervision.stop import Stop
from penstock.supervision.subsystem import Subsystem


class Subsystems:
    """Belongs to the agent's thread. Making it changes nothing."""

    def __init__(
        self,
        state: StateDirectory,
        machine: Machine,
        program: str,
        stop: Stop,
        resolver: Resolver | None = None,
    ) -> None:
        resolver = resolver or Resolver()
        self._machine = machine
        self._stop = stop
        self.host = Host(state.identity)
        self.dataplane = Dataplane(state, machine, self.host, program, stop, resolver, self._rename)
        self._penstockd = penstockd = self.dataplane.process
        self.ike = Negotiator(
            state, penstockd.client, resolver.another(), stop, penstockd.kill_if_hung
        )
        self.leases = Leases(state.leases)
        # They end in the opposite order, so a daemon can still tell its far ends.
        self._all: list[Subsystem] = [self.dataplane, self.ike, self.leases, self.host]

    @property
    def _live(self) -> list[Subsystem]:
        return self._all if self._penstockd.record else []

    @property
    def events(self) -> list[int]:
        """Descriptors that become readable when `tend` has something to do."""
        return [event for subsystem in self._live for event in subsystem.events]

    @property
    def patience(self) -> float:
        """The seconds until `tend` is due anyway."""
        return self._penstockd.patience

    @property
    def is_outdated(self) -> bool:
        """Then the configuration has to be applied again."""
        return any(subsystem.is_outdated for subsystem in self._live)

    def warnings(self, document: Document) -> list[Advice]:
        return [advice for subsystem in self._all for advice in subsystem.warnings(document)]

    def apply(self, new: Configuration, revision: int, *, initiate: bool = True) -> None:
        """After a failure the state is unknown, and any configuration can be applied to it."""
        if self.dataplane.needs_restart(new):
            self._stop.check()
            self._end()
        document = new.document
        for subsystem in self._all:
            document = subsystem.amend(document)
        self.dataplane.apply(replace(new, document=document), revision, initiate=initiate)
        for subsystem in self._all:
            subsystem.follow(document)

    def tend(self) -> str | None:
        """Returns what became of the dataplane, if it is lost."""
        if not (fate := self._penstockd.find_fate()):
            try:
                for subsystem in self._live:
                    subsystem.tend()
                return None
            except NewDataplaneNeededError as loss:
                fate = str(loss)
        self._end()
        return fate

    def close(self, *, after_failure: bool) -> None:
        """A step that fails holds up no other."""
        with ExitStack() as steps:
            steps.callback(self._machine.release)
            for subsystem in reversed(self._all):
                steps.callback(subsystem.close, after_failure=after_failure)
            self._end()

    def _rename(self, renames: Renames) -> None:
        for subsystem in self._all:
            subsystem.rename(renames)

    def _end(self) -> None:
        for subsystem in reversed(self._all):
            subsystem.end()
