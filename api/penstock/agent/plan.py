"""What a change would do, what stands in its way, and what it would do in vain."""

from collections.abc import Iterator

from penstock.agent.subsystems import Subsystems
from penstock.config.advice import Advice
from penstock.config.checks.ipsec import find_doubts
from penstock.config.checks.psks import find_weak_keys
from penstock.config.model import Document, System
from penstock.config.mtu import find_fragmenting
from penstock.config.problems import Problem
from penstock.dataplane.endpoints import outside_families
from penstock.dhcp import client as dhcp
from penstock.hardware.machine import Machine
from penstock.ipsec import charon
from penstock.ipsec.ike.connection import MAX_CHILDREN, subnets_by_child
from penstock.revisions import difference, handovers, impact
from penstock.revisions.certificates import find_lapsed
from penstock.revisions.configuration import Configuration
from penstock.revisions.new_address import find_new_addresses
from penstock.views.changes import Plan

_SYSTEM_UNUSED = Advice(
    "system_unused",
    "system settings",
    "The system settings have no effect, as this machine is not the appliance.",
    "Remove them.",
)


class Planner:
    """It changes nothing."""

    def __init__(self, machine: Machine, subsystems: Subsystems, *, is_appliance: bool) -> None:
        self._machine = machine
        self._subsystems = subsystems
        self._dataplane = subsystems.dataplane
        self._is_appliance = is_appliance

    def plan(
        self,
        old: Configuration,
        new: Configuration,
        steps: list[difference.Step],
        via: impact.Connection | None,
        *,
        asks_confirmation: bool,
    ) -> Plan:
        restarts = bool(steps) and self._dataplane.needs_restart(new)
        reason = impact.find_lock_out(old, new, via, restarts=restarts)
        if steps and asks_confirmation:
            reason = reason or "The request asked for it."
        documents = old.document, new.document
        moves = list(handovers.in_words(handovers.find_handovers(*documents, steps)))
        pause = "The dataplane restarts: all traffic pauses, and every session begins anew."
        return Plan(
            **dict(difference.describe(steps)),
            restarts_dataplane=restarts,
            interrupts=[pause, *moves] if restarts else moves + impact.find_interruptions(steps),
            needs_confirmation=reason,
            confirm_at=find_new_addresses(*documents, steps, via),
            warnings=[
                *find_lapsed(old.public, new.public),
                *map(str, self.warnings(new, is_running=not restarts)),
            ],
        )

    def warnings(self, configuration: Configuration, *, is_running: bool) -> list[Advice]:
        document = configuration.document
        placement = (is_running and self._dataplane.placement) or self._machine.place(document)
        warnings = [*self._machine.warnings(document, placement), *_find_warnings(document)]
        warnings += find_weak_keys(document)
        warnings += find_fragmenting(document, self._dataplane.mtus if is_running else {})
        if not self._is_appliance and document.system != System():
            warnings.append(_SYSTEM_UNUSED)
        return warnings + (self._subsystems.warnings(document) if is_running else [])


def find_problems(document: Document, machine: Machine) -> list[Problem]:
    return [*find_unsupported(document), *machine.find_problems(document)]


def find_unsupported(document: Document) -> Iterator[Problem]:
    if any(tunnel.enabled for tunnel in document.ipsec) and (reason := charon.why_unavailable()):
        yield Problem(("ipsec",), reason)
    for index, tunnel in enumerate(document.ipsec):
        if (pairs := len(subnets_by_child(tunnel))) > MAX_CHILDREN:
            cause = f"makes {pairs:,} pairs of subnets; the limit is {MAX_CHILDREN}"
            yield Problem(("ipsec", index, "sa_per_subnet"), cause)
    for index, port in enumerate(document.ports):
        if port.dhcp and (reason := dhcp.why_unavailable()):
            yield Problem(("ports", index, "dhcp"), reason)


def _find_warnings(document: Document) -> Iterator[Advice]:
    if not document.ports:
        sentence = "There are no ports yet, so nothing is forwarded."
        yield Advice(
            "no_ports", "ports", sentence, "Add an inside and an outside port, or one arm."
        )
    elif (document.wireguard or document.ipsec) and not outside_families(document):
        sentence = "No outside port has an address, so no peer can be reached."
        yield Advice("no_outside_address", "ports", sentence, "Give one an address, or use DHCP.")
    yield from find_doubts(document)
