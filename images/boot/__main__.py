"""Boots an image in QEMU between a LAN and two far ends, with its console on this terminal."""

import argparse
import gzip
import hashlib
import os
import secrets
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from boot.machine import LAN, MANAGEMENT, WAN, qemu_command, tap_for, write_disk
from boot.network import Network
from boot.screen import CLEAR, rewritten, write_all
from demo.relay import Relay
from lab import addresses
from lab.bench import Bench
from lab.build import BUILD

GUESTS_URL = b"https://10.0.2.15/"  # the first address that QEMU's DHCP server gives


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make run-image", description=__doc__)
    parser.add_argument("image", type=Path, help="penstock.img.gz")
    parser.add_argument("--port", type=int, default=8443, help="of the web UI (default: 8443)")
    parser.add_argument("--folder", type=Path, help="for the disk and the keys")
    arguments = parser.parse_args()
    if not 0 <= arguments.port <= 65535:
        parser.error("PORT must be from 1 to 65535, or 0 for a free one")
    return arguments


def folder_for(image: Path) -> Path:
    with image.open("rb") as file:
        return BUILD / "image" / hashlib.file_digest(file, "sha256").hexdigest()[:12]


def prepare(folder: Path, image: Path) -> tuple[Path, bytes]:
    """The disk and the seed of the keys. Both are kept, so that a second run is a reboot."""
    disk, seed = folder / "penstock.disk", folder / "keys.seed"
    folder.mkdir(parents=True, exist_ok=True)
    if not seed.exists():
        seed.write_bytes(secrets.token_bytes())
    if not disk.exists():
        draft = disk.with_suffix(".new")
        try:
            write_disk(draft, image).rename(disk)
        except (gzip.BadGzipFile, EOFError) as error:
            draft.unlink()
            sys.exit(f"error: {image} is not a whole penstock.img.gz: {error}")
    return disk, seed.read_bytes()


def banner_for(url: str, wg_quick_file: Path, network: Network) -> str:
    ipsec, ping = network.ipsec, f"sudo ip netns exec {network.cables.name} ping"
    behind = addresses.branch_prefix(ipsec.number)[4]
    return (
        f"Web UI     {url}   (Ctrl-A X cuts the power)\n"
        f"Ports      inside {LAN.address}, {addresses.GATEWAY_LAN[4]}/24;"
        f" outside {WAN.address}, DHCP\n"
        f"WireGuard  import {wg_quick_file}\n"
        f"IPsec      to {ipsec.remote}, for {behind}, key {ipsec.psk}\n"
        f"Try        {ping} {network.peer.host[4]}  # or {ipsec.host[4]}\n\n"
    )


def run(bench: Bench, folder: Path, image: Path, port: int) -> int:
    """Returns QEMU's exit status."""
    disk, seed = prepare(folder, image)
    network = Network(bench, seed)
    wg_quick_file = folder / "wg0.conf"
    wg_quick_file.write_text(network.wg_quick_file())
    try:
        _, port = bench.enter_context(Relay(network.cables, port)).address
    except OSError:
        sys.exit(f"error: port {port} is in use: choose another, as in `make run-image PORT=9443`")

    url = f"https://127.0.0.1:{port}/"
    cables = {nic: tap_for(nic) for nic in (LAN, WAN)}
    cables[MANAGEMENT] = f"user,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-:443"
    command = ["ip", "netns", "exec", network.cables.name, *qemu_command(disk, cables)]
    banner = banner_for(url, wg_quick_file, network).encode()
    replacements = {CLEAR: CLEAR + banner, GUESTS_URL: url.encode()}
    write_all(sys.stdout.fileno(), banner)
    with subprocess.Popen([*command, "-serial", "mon:stdio"], stdout=subprocess.PIPE) as qemu:
        assert qemu.stdout
        try:
            pieces = iter(partial(os.read, qemu.stdout.fileno(), 4096), b"")
            for piece in rewritten(pieces, replacements):
                write_all(sys.stdout.fileno(), piece)
        finally:
            qemu.terminate()  # which, unlike being killed, lets it restore the terminal
    print(f"\nThe machine is off. The same command starts it again, from {disk}")
    return qemu.returncode


def main() -> int:
    arguments = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the namespaces go
        signal.signal(number, signal.default_int_handler)
    folder = arguments.folder or folder_for(arguments.image)
    try:
        with Bench() as bench:
            return run(bench, folder.absolute(), arguments.image, arguments.port)
    except KeyboardInterrupt:
        return 0
    except OSError as error:
        sys.exit(f"error: {error}")


sys.exit(main())
