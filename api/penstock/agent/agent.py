"""Owns the revisions: puts each change in force or undoes it, and keeps the dataplane running."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from penstock.agent.config_file import ConfigFile
from penstock.agent.jobs import Jobs
from penstock.agent.plan import Planner, find_problems
from penstock.agent.subsystems import Subsystems
from penstock.appliance.appliance import Appliance
from penstock.channel.messages import Terms
from penstock.config.checks.bare_zeros import find_bare_zeros
from penstock.config.places import with_places
from penstock.config.problems import ConfigError, Problem
from penstock.errors import PenstockError, describe
from penstock.hardware.machine import Machine
from penstock.health.checks.gateway import FAULT_ID, of_advice, of_fault
from penstock.health.tracker import Health
from penstock.revisions import difference
from penstock.revisions.certificates import require_in_date
from penstock.revisions.configuration import Configuration, build, require_fit_keys
from penstock.revisions.keeping import exactly
from penstock.revisions.lineage import find_renames
from penstock.revisions.roles import require_role
from penstock.revisions.store import FILE_AUTHOR, Authorship, Store
from penstock.supervision.backoff import STEADY_SECONDS, Retry
from penstock.supervision.stop import Stop
from penstock.views.changes import Outcome, Pending

DEFAULT_CONFIRM_SECONDS = 60
_FILE_SECONDS = 1  # between looks at the configuration file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Current:
    """Replaced whole, so that any thread may read it."""

    revision: int
    configuration: Configuration
    fault: str | None = "The dataplane is starting."  # why it is not in force
    deadline: float | None = None  # for its confirmation

    @property
    def pending(self) -> Pending | None:
        if self.deadline is None:
            return None
        return Pending(
            revision=self.revision, seconds_left=max(self.deadline - time.monotonic(), 0)
        )


class Agent:
    """Belongs to one thread. Others read `current`, and hand it work through `jobs`."""

    def __init__(
        self,
        store: Store,
        subsystems: Subsystems,
        machine: Machine,
        first: Configuration,
        stop: Stop,
        health: Health,
        appliance: Appliance | None = None,
        file: ConfigFile | None = None,
    ) -> None:
        self.appliance = appliance
        self.store = store
        self.subsystems = subsystems
        self.machine = machine
        self.health = health
        self.jobs = Jobs()
        self.current = Current(store.latest, first)
        self.restarts = 0
        self.launches = 0  # planned ones too
        self._lapsed: int | None = None
        self._named_by = first.public  # the document whose names the health list has
        self._advice_count = 0
        self._stop = stop
        self._file = file
        self._dataplane = subsystems.dataplane
        self._planner = Planner(machine, subsystems, is_appliance=appliance is not None)
        self._retry = Retry()  # of putting the current revision in force

    @property
    def fault(self) -> str | None:
        """Why the current revision is not wholly in force. Any thread may ask."""
        return self.current.fault or self.subsystems.host.mender.fault

    @property
    def warning_count(self) -> int:
        """Of the configuration and its file, and not of the traffic. Any thread may ask."""
        return self._advice_count + bool(self._file and self._file.warning)

    @property
    def lapsed(self) -> int | None:
        """The revision that the current one undid, as it was not confirmed."""
        return self._lapsed if self._lapsed == self.current.revision - 1 else None

    def start_with_file(self) -> None:
        """Puts the first configuration in force, or raises and leaves the stored one."""
        new, latest = self.current.configuration, self.store.latest
        stored = self.store.document(latest)
        steps = difference.compare(stored, new.public)
        is_new = bool(steps) or not latest
        was_adopted = self._dataplane.is_adopted
        self._dataplane.recall(stored)
        self._named_by = stored
        try:
            self._apply(new, latest + is_new, initiate=latest > 0)
            if self._file:
                self._file.trust_devices()
            if is_new:
                self.store.append(stored, new, Authorship(FILE_AUTHOR, difference.summarise(steps)))
            self.store.confirm()
        except (PenstockError, OSError):
            self._stop.check()  # a signal to the whole group also ends the step under way
            if was_adopted and latest:
                self.current = Current(latest, build(stored, self.store.vault, stored))
                self._enforce()
            raise
        self._settle(latest + is_new, new)

    def start_with_stored(self) -> None:
        """Whatever goes wrong, the agent stays up, so that it can be put right."""
        if not self.store.latest:
            empty = self.current.configuration
            self.store.append(empty.public, empty, Authorship("Penstock", "Started empty"))
            self.current = Current(self.store.latest, empty)
        if self._file:
            with suppress(PenstockError):  # on a full disk, no change could name them anyway
                self._file.trust_devices()
        self._dataplane.recall(self.current.configuration.public)
        if self.store.fallback is None:
            self._enforce()
        else:
            self._fall_back()

    def supervise(self) -> NoReturn:
        """Ends only with StopRequested."""
        file_due_at = 0.0
        while True:
            events = [self.jobs.waiting, *self.subsystems.events]
            has_job = self.jobs.waiting in self._stop.wait(self.subsystems.patience, events)
            if has_job or time.monotonic() >= file_due_at:
                file_due_at = time.monotonic() + _FILE_SECONDS
                self._follow_file()
            if has_job:
                self.jobs.run_next()
            if fate := self.subsystems.tend():
                self.restarts += 1
                self._fail(f"penstockd {fate}; starting it again")
            if self.subsystems.is_outdated and not self.current.fault:
                self._enforce()
            if (deadline := self.current.deadline) and time.monotonic() >= deadline:
                self._fall_back()
            if self.current.fault and self._retry.is_due:
                self._enforce()

    def change(
        self, data: object, terms: Terms, summary: str | None = None, *, as_stored: bool = False
    ) -> Outcome:
        """`as_stored` is for a revision or a backup, which comes back with just its own secrets."""
        old = self.current
        new = build(exactly(data) if as_stored else data, self.store.vault, old.configuration)
        if not as_stored:
            require_fit_keys(data, self.store.vault)
            require_in_date(new.public, [old.configuration.public])
            if zeros := list(find_bare_zeros(data, new.document, old.configuration.document)):
                raise ConfigError(zeros)
        steps = difference.compare(old.configuration.public, new.public)
        self._authorise(new, steps, terms)
        if steps:
            if problems := find_problems(new.document, self.machine):
                raise ConfigError(problems)
            if self.appliance:
                self.appliance.check(old.configuration.document, new.document)
            self._dataplane.check(new)
        plan = self._planner.plan(
            old.configuration, new, steps, terms.via, asks_confirmation=bool(terms.confirm_within)
        )
        if terms.dry_run or not steps:
            return Outcome(revision=old.revision, applied=False, plan=plan, pending=old.pending)
        if old.pending:
            raise PenstockError(
                f"Revision {old.revision} is waiting for confirmation: confirm or cancel it first."
            )
        fallback = old.revision if plan.needs_confirmation else None
        by = Authorship(terms.author, summary or plan.summary)
        try:
            if plan.restarts_dataplane:
                self.current = replace(old, fault="The dataplane is restarting.")
            self._apply(new, old.revision + 1)
            self.store.append(old.configuration.public, new, by, fallback)
        except Exception as error:
            self._enforce()
            if not isinstance(error, PenstockError | OSError):
                raise
            state = self.current.fault or f"Revision {old.revision} is in force again."
            raise PenstockError(f"The change failed: {describe(error)} {state}") from None
        seconds = terms.confirm_within or DEFAULT_CONFIRM_SECONDS
        self._settle(old.revision + 1, new, time.monotonic() + seconds if fallback else None)
        log.info("Revision %d, by %s: %s", old.revision + 1, by.author, by.summary)
        return Outcome(
            revision=old.revision + 1, applied=True, plan=plan, pending=self.current.pending
        )

    def confirm(self, revision: int | None, *, is_admin: bool) -> None:
        self._require_pending(revision, is_admin)
        self.store.confirm()
        self.current = replace(self.current, deadline=None)
        self._retry.due_at = 0
        self._follow_file()

    def cancel(self, revision: int | None, author: str, *, is_admin: bool) -> None:
        self._require_pending(revision, is_admin)
        self._fall_back(author)
        if self.current.pending:
            raise PenstockError("The rollback could not be stored; the log says why.")

    def _require_pending(self, revision: int | None, is_admin: bool) -> None:
        if self.current.deadline is None or revision not in (None, self.current.revision):
            raise PenstockError(
                f"{f'Revision {revision} is not' if revision else 'No revision is'} waiting for"
                f" confirmation. Revision {self.current.revision} is in force."
            )
        before = self.store.document(self.store.fallback or 0)
        require_role(difference.compare(before, self.current.configuration.public), is_admin)

    def _authorise(self, new: Configuration, steps: list[difference.Step], terms: Terms) -> None:
        require_role(steps, terms.is_admin)
        for index, port in enumerate(new.document.ports):
            if port.device.kind == "memif" and str(port.device) not in self.store.trusted_devices:
                cause = "a memif: path is taken only from `penstock serve --config`"
                raise ConfigError([Problem(("ports", index, "device"), cause)])

    def _apply(self, new: Configuration, revision: int, *, initiate: bool = True) -> None:
        """`_settle` or `_fail` follows."""
        if find_renames(self._named_by, new.public):
            self.health.set_renaming(True)
        is_launch = self._dataplane.needs_restart(new)
        self.subsystems.apply(new, revision, initiate=initiate)
        self.launches += is_launch

    def _settle(self, revision: int, new: Configuration, deadline: float | None = None) -> None:
        if renames := find_renames(self._named_by, new.public):
            self.health.rename(renames)
        self._named_by = new.public
        advice = self._planner.warnings(new, is_running=True)
        self._advice_count = len(advice)
        self.health.report("advice", of_advice(advice, new.document))
        self.current = Current(revision, new, None, deadline)
        self.health.set_renaming(False)
        self._follow_file()
        self._retry.began()
        self.store.recognise(new.public)
        self._tell_appliance(new)
        if self.appliance and (placement := self._dataplane.placement):
            self.appliance.plan_next_boot(self.machine.boot_needs(new.document, placement))

    def _follow_file(self) -> None:
        if file := self._file:
            current, before = self.current, file.warning
            is_confirmed = current.deadline is None
            file.follow(current.revision, current.configuration.public, is_confirmed=is_confirmed)
            if file.warning != before:
                advice = [file.warning] if file.warning else []
                self.health.report("file", of_advice(advice, current.configuration.document))

    def _tell_appliance(self, new: Configuration) -> None:
        """Whatever becomes of the dataplane: the way in must not depend on it."""
        if self.appliance:
            self.appliance.follow(new.document)

    def _enforce(self) -> None:
        """Puts the current revision in force, or arranges another try."""
        current = self.current
        self._tell_appliance(current.configuration)
        try:
            if self._dataplane.needs_restart(current.configuration):
                self.current = replace(
                    current, fault=current.fault or "The dataplane is restarting."
                )
                if problems := find_problems(current.configuration.document, self.machine):
                    raise ConfigError(with_places(problems, current.configuration.public))
                self._dataplane.check(current.configuration)
            self._apply(current.configuration, current.revision)
        except (PenstockError, OSError) as error:
            self._stop.check()
            self._retry.began()
            self._fail(f"Cannot put revision {current.revision} in force yet: {describe(error)}")
        else:
            self._settle(current.revision, current.configuration, current.deadline)

    def _fail(self, fault: str) -> None:
        if fault != self.current.fault and FAULT_ID in self.health.unended():
            log.error("%s", fault)  # the first is logged as an event
        self.current = replace(self.current, fault=fault)
        self.health.report("fault", of_fault(fault, is_failure=True))
        self.health.set_renaming(False)
        self._retry.failed()

    def _fall_back(self, author: str | None = None) -> None:
        """It is stored first, since there is nothing better to return to."""
        old, fallback = self.current, self.store.fallback or 0
        new = build(exactly(self.store.document(fallback)), self.store.vault, old.configuration)
        why = "was cancelled" if author else "was not confirmed"
        summary = f"Rolled back to revision {fallback}, as revision {old.revision} {why}"
        try:
            self.store.append(
                old.configuration.public, new, Authorship(author or "Penstock", summary)
            )
        except PenstockError as error:
            # The administrator gets their way in back all the same, and storing is tried again.
            log.error("%s", error)
            self._tell_appliance(new)
            with suppress(PenstockError, OSError):
                self.subsystems.apply(new, old.revision)
            fault = f"Revision {old.revision} is undone, but that could not be stored: {error}"
            self._retry.due_at = float("inf")
            self.current = replace(old, fault=fault, deadline=time.monotonic() + STEADY_SECONDS)
            return
        log.warning("%s", summary)
        self._lapsed = None if author else old.revision
        self.current = replace(old, revision=old.revision + 1, configuration=new, deadline=None)
        self._enforce()
