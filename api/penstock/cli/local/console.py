"""The screen on the monitor and the serial line. Whoever stands at the machine is its owner."""

import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import click

from penstock.appliance import disks, journal
from penstock.appliance.boot import Boot
from penstock.appliance.places import Places
from penstock.appliance.seed import seed_files
from penstock.cli.connect import connect_locally
from penstock.cli.output import say
from penstock.cli.paths import user_path
from penstock.errors import PenstockError, describe
from penstock.host.commands import run_tool
from penstock.state import StateDirectory

_LOOK_SECONDS = 3
_LOG_LINES = 40


def _ask(question: str, default: str = "", *, is_secret: bool = False) -> str:
    answer: str = click.prompt(
        question,
        default,
        hide_input=is_secret,
        confirmation_prompt=is_secret,
        show_default=bool(default),
    )
    return answer.strip() if not is_secret else answer


def _choose(question: str, choices: list[str]) -> int:
    say(f"  {number}  {choice}" for number, choice in enumerate(choices, 1))
    answer = _ask(f"{question} (Enter to go back)")
    if answer not in [str(number) for number in range(1, len(choices) + 1)]:
        raise click.Abort
    return int(answer) - 1


def _require_word(warning: str, word: str) -> None:
    say([warning])
    if _ask(f"Type `{word}` to go ahead").lower() != word:
        raise click.Abort


def _url(address: str) -> str:
    host = address.partition("/")[0]
    return f"https://[{host}]/" if ":" in host else f"https://{host}/"


def _nic_text(nic: dict[str, Any]) -> str:
    text = f"{nic['name']} ({nic['mac']})"
    if nic["public_lease"]:
        return f"{text}, offered the public address {nic['public_lease']}"
    return f"{text}, no cable" if nic["has_link"] is False else text


def _management_lines(state: dict[str, Any]) -> Iterator[str]:
    public = [nic for nic in state["spare_cards"] if nic["public_lease"]]
    if not (port := state["management_port"]):
        yield "No NIC has a private address yet: plug in a network with DHCP, or choose 1."
        yield from (f"Not chosen       {_nic_text(nic)}" for nic in public)
    elif port["public_lease"]:
        yield f"Management port  {_nic_text(port)}"
        yield "That would put the web UI on the internet: move the cable, or choose 1."
    else:
        yield from (f"Open             {_url(address)}" for address in port["addresses"])
        waiting = "" if port["addresses"] else ", waiting for DHCP"
        yield f"Management port  {_nic_text(port)}{waiting}"


class Console:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._boot = Boot(places)
        self._api = connect_locally(places.state, timeout=60)
        self._last_answered = 0.0
        self._menu: dict[str, tuple[str, Callable[[], None]]] = {
            "1": ("Management port and address", self._set_management),
            "2": ("Reset an administrator", self._reset_administrator),
            "3": ("Install on a disk", self._install),
            "4": ("Reset the whole machine", self._reset_machine),
            "5": ("Show the log", self._show_log),
            "6": ("Reboot", lambda: self._shut_down("reboot")),
            "7": ("Power off", lambda: self._shut_down("poweroff")),
        }

    def run(self) -> None:
        shown = None
        while True:
            with suppress(KeyboardInterrupt, click.Abort):
                if (screen := list(self._screen())) != shown:
                    click.clear()
                    say(shown := screen)
                    click.echo("Type a number, then Enter: ", nl=False)
                if not select.select([sys.stdin], [], [], _LOOK_SECONDS)[0]:
                    continue
                shown = None
                if not (line := sys.stdin.readline()):
                    return
                if entry := self._menu.get(line.strip()):
                    self._act(entry[1])

    def _act(self, action: Callable[[], None]) -> None:
        try:
            action()
        except click.Abort:
            say(["", "Nothing was changed."])
        except (PenstockError, OSError) as error:
            say(describe(error).splitlines())
        _ask("Press Enter")

    def _screen(self) -> Iterator[str]:
        yield from (f"Penstock {self._boot.version}", "")
        try:
            yield from list(self._state_lines())
            self._last_answered = time.monotonic()
        except PenstockError:
            yield from self._failure_lines()
        if disks.runs_from_usb(self._places):
            yield "This runs from a USB stick: 3 installs it on an internal disk."
        yield ""
        yield from (f"  {key}  {label}" for key, (label, _) in self._menu.items())
        yield ""

    def _failure_lines(self) -> Iterator[str]:
        try:
            failures = journal.failures_since(self._last_answered)
        except PenstockError as error:
            yield f"Penstock does not answer, and its log cannot be read: {error}"
            return
        for failure in failures:
            yield f"{failure.part} has failed ({failure.result}):"
            yield from (f"  {line.strip()}" for line in failure.last_lines)
        yield "5 shows more of the log." if failures else "Starting."

    def _state_lines(self) -> Iterator[str]:
        state, status = self._api.get("appliance"), self._api.get("status")
        yield from _management_lines(state)
        if details := self._api.get("certificate")["details"]:
            yield f"Certificate      {details['sha256'][:48]}"
            yield f"(SHA-256)        {details['sha256'][48:]}"
        secret_file = StateDirectory(self._places.state).setup_secret
        with suppress(FileNotFoundError):
            if secret := secret_file.read_text().strip():
                yield f"One-time secret  {secret}"
        yield f"Dataplane        {status['fault'] or 'running'}"
        problems = [
            i for i in status["health"] if i["severity"] != "notice" and i["kind"] != "fault"
        ]
        if problems:
            more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
            yield f"Health           {problems[0]['sentence']}{more}"
        if state["seed_fault"]:
            yield from f"The seed file is not used: {state['seed_fault']}".splitlines()
        if state["is_on_trial"]:
            yield "This version is on trial."
        if state["other_has_failed"]:
            yield f"Version {state['other_version']} did not come up healthy, and was given up."
        yield from (f"Reboot pending: {reason}" for reason in state["reboot_pending"])

    def _set_management(self) -> None:
        state = self._api.get("appliance")
        nics = [*filter(None, [state["management_port"]]), *state["spare_cards"]]
        if not nics:
            raise PenstockError("Linux has found no free NIC.")
        nic = nics[_choose("Which NIC?", [_nic_text(nic) for nic in nics])]
        address = _ask("Its address, as in 192.0.2.10/24, or Enter for DHCP")
        fields = {"management_port": nic["mac"], "addresses": address, "gateway": None}
        if address:
            fields["gateway"] = _ask("The router, or Enter for none") or None
            if servers := _ask("Name servers, or Enter to leave them"):
                fields["dns"] = servers.replace(" ", ",")
        if self._api.get("status")["pending"]:  # perhaps the very change that cut them off
            self._api.call("POST", "config/cancel")
        if self._api.call("PATCH", "system", fields)["pending"]:
            self._api.call("POST", "config/confirm")
        say(["Done."])

    def _reset_administrator(self) -> None:
        users = {user["name"]: user["role"] for user in self._api.items("users")}
        name = _ask("Name", next((n for n, role in users.items() if role == "admin"), "admin"))
        account = {"role": "admin", "password": _ask("New password", is_secret=True)}
        if name in users:
            self._api.call("PATCH", user_path(name), account)
        else:
            self._api.call("POST", "users", account | {"name": name})
        say([f"{name} is an administrator, with that password."])

    def _install(self) -> None:
        if not (found := disks.other_disks(self._places)):
            raise PenstockError(f"There is no other disk of {disks.SMALLEST_GB} GB or more.")
        disk = found[_choose("Which disk?", [str(disk) for disk in found])]
        _require_word(f"Everything on {disk.name} will be lost.", f"erase {disk.name}")
        say(["Installing..."])
        run_tool(str(self._places.installer), disk.name)
        say(["Installed, with no configuration. Power off, take this disk out, and start again."])

    def _reset_machine(self) -> None:
        _require_word("All tunnels, keys, accounts, logs and history will be lost.", "reset")
        for file in seed_files(self._places.boot_partition):  # it may hold a secret and keys
            file.unlink()
        self._boot.change(reset="1", cores="", pages="")
        run_tool("systemctl", "reboot")

    def _show_log(self) -> None:
        say(journal.read_log(_LOG_LINES, "--boot").splitlines())

    def _shut_down(self, how: str) -> None:
        _require_word("All tunnels will stop.", "yes")
        run_tool("systemctl", how)
