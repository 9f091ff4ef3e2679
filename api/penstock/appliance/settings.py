"""The host name, name servers, time servers and SSH keys, each handed to what uses it."""

import socket
from pathlib import Path

from penstock.appliance.places import Places
from penstock.config.model import System
from penstock.dhcp.client import Lease
from penstock.host.commands import run_tool


def _replace(path: Path, lines: list[str]) -> bool:
    """Returns whether it differed. These files are in memory, and made anew at every boot."""
    text = "".join(f"{line}\n" for line in lines)
    if text == (path.read_text(encoding="utf-8") if path.exists() else ""):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
    return True


def write_settings(places: Places, system: System, lease: Lease | None) -> list[str]:
    """Returns the units that have to read theirs again."""
    name_servers = system.dns or (lease.dns if lease else [])
    _replace(places.name_servers, [f"nameserver {server}" for server in name_servers])
    time_servers = " ".join(map(str, system.ntp or (lease.ntp if lease else [])))
    files = {
        "systemd-timesyncd.service": (places.time_servers, ["[Time]", f"NTP={time_servers}"]),
        # A restart ends every session, also those of a key that was taken away.
        "dropbear.service": (places.ssh_keys, system.ssh_keys),
    }
    return [unit for unit, (path, lines) in files.items() if _replace(path, lines)]


class Settings:
    """Belongs to the management port's thread."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._stale_units: set[str] = set()

    def apply(self, system: System, lease: Lease | None) -> None:
        if socket.gethostname() != system.host_name:
            socket.sethostname(system.host_name)
        self._stale_units.update(write_settings(self._places, system, lease))
        if self._stale_units:
            run_tool("systemctl", "--no-block", "restart", *self._stale_units)
            self._stale_units.clear()
