"""BusyBox's DHCP client. It parses what strangers send, so it may only report; it sets nothing."""

import logging
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from penstock.config.values import Address, PortAddress
from penstock.errors import PenstockError, describe
from penstock.host.commands import find_tool
from penstock.state import write_private
from penstock.supervision.supervisor import Supervisor

_USER = 65532  # in the range that Debian reserves, and neither the api's nor the dataplane's
_CAPABILITIES = "-all,+net_raw,+net_bind_service"
_REPORTER = b'#!/bin/sh\necho "$1|$ip/$mask|$router|$dns|$ntpsrv|$lease"\n'
_MOST_SERVERS = 3

log = logging.getLogger(__name__)


class Lease(BaseModel, frozen=True):
    address: PortAddress
    router: Address | None = None
    dns: list[Address] = Field(default_factory=list)
    ntp: list[Address] = Field(default_factory=list)


class _Kept(BaseModel):
    lease: Lease
    expires: float


def why_unavailable() -> str | None:
    try:
        find_tool("busybox")
        find_tool("setpriv")
    except PenstockError as error:
        return str(error).removesuffix(".")
    return None


def _parse(fields: list[str]) -> _Kept:
    address, routers, dns, ntp, seconds = fields
    lease = {
        "address": address,
        "router": next(iter(_servers(routers)), None),
        "dns": _servers(dns),
        "ntp": _servers(ntp),
    }
    kept = _Kept.model_validate({"lease": lease, "expires": time.time() + int(seconds)})
    if kept.lease.address.version != 4:
        raise ValueError
    return kept


def _servers(text: str) -> list[str]:
    """Some routers fill an unused place with zeros."""
    return [address for address in text.split() if address != "0.0.0.0"][:_MOST_SERVERS]


class DhcpClient:
    """Belongs to one thread, and asks in that thread's network namespace.

    The lease is kept in `file`, so that it serves from the first moment of the next run.
    """

    def __init__(self, interface: str, file: Path | None) -> None:
        self._interface = interface
        self._file = file
        self._kept: _Kept | None = None
        self._supervisor = Supervisor("udhcpc")
        self._reports: int | None = None  # the pipe from its script
        self._unfinished = b""
        self._is_bound = False  # then the child, whose clock never jumps, says when the lease ends
        if file:
            with suppress(OSError, ValidationError):
                self._kept = _Kept.model_validate_json(file.read_bytes())

    @property
    def lease(self) -> Lease | None:
        kept = self._kept
        return kept.lease if kept and (self._is_bound or time.time() < kept.expires) else None

    @property
    def events(self) -> list[int]:
        """Descriptors that become readable when `tend` has something to do."""
        return [] if self._reports is None else [self._reports]

    def tend(self, host_name: str) -> None:
        if self._supervisor.is_due:
            try:
                self._start(host_name)
            except (PenstockError, OSError) as error:
                log.error("Cannot start DHCP on %s: %s", self._interface, describe(error))
                self._supervisor.fail()
                self.stop()
        for reports in self.events:
            with suppress(BlockingIOError):
                self._take(os.read(reports, 4096))

    def stop(self) -> None:
        """The lease lasts, and `tend` asks again."""
        self._supervisor.kill()
        self._supervisor.end()
        if self._reports is not None:
            os.close(self._reports)
        self._reports, self._is_bound, self._unfinished = None, False, b""

    def forget(self) -> None:
        self.stop()
        self._keep(None)

    def _start(self, host_name: str) -> None:
        # In memory, since the client's user may be unable to reach where Penstock is installed.
        with open(os.memfd_create("report"), "wb", buffering=0) as draft:
            draft.write(_REPORTER)
            with open(f"/proc/self/fd/{draft.fileno()}", "rb") as script:
                draft.close()  # nothing can be run while it is open for writing
                command = [
                    *(find_tool("setpriv"), "--clear-groups", "--no-new-privs"),
                    *(f"--re{kind}={_USER}" for kind in ("uid", "gid")),
                    *(f"--{kind}-caps={_CAPABILITIES}" for kind in ("inh", "ambient")),
                    *(find_tool("busybox"), "udhcpc", "-f", "-T2", "-A3", "-Ontpsrv"),
                    *("-i", self._interface, "-x", f"hostname:{host_name}"),
                    *("-s", f"/proc/self/fd/{script.fileno()}"),
                    *(("-r", str(lease.address.ip)) if (lease := self.lease) else ()),
                ]
                self._reports, output = os.pipe()
                os.set_blocking(self._reports, False)
                try:
                    self._supervisor.start(
                        command,
                        Path("/"),
                        [script.fileno()],
                        stdout=output,
                        stderr=subprocess.DEVNULL,  # a line for every try
                    )
                finally:
                    os.close(output)

    def _take(self, received: bytes) -> None:
        if not received:
            log.error("DHCP on %s %s", self._interface, self._supervisor.kill())
            self._supervisor.fail()
            self.stop()
            return
        *lines, self._unfinished = (self._unfinished[:4096] + received).split(b"\n")
        for line in lines:
            event, *fields = line.decode(errors="replace").split("|")
            if event in ("bound", "renew"):
                self._bind(fields)
            # The client also begins with a `deconfig`, which says nothing of the kept lease.
            elif event == "nak" or (event == "deconfig" and self._is_bound):
                self._keep(None)

    def _bind(self, fields: list[str]) -> None:
        try:
            kept = _parse(fields)
        except (ValueError, OverflowError):
            log.warning("DHCP on %s gave a lease that no host could use", self._interface)
            return
        if kept.lease != self.lease:
            log.info("DHCP on %s gave %s", self._interface, kept.lease.address)
        self._keep(kept)

    def _keep(self, kept: _Kept | None) -> None:
        self._kept, self._is_bound = kept, kept is not None
        with suppress(PenstockError, OSError):  # a full disk must not cost the address
            if self._file and kept:
                write_private(self._file, kept.model_dump_json())
            elif self._file:
                self._file.unlink(missing_ok=True)
