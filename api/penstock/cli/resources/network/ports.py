"""`penstock port`."""

import click

from penstock.cli.changing import change, change_fields, given, joined
from penstock.cli.completion import device_names, port_names
from penstock.cli.output import first_few, link_text, ranges, table
from penstock.cli.paths import port_path
from penstock.cli.resources.observing.status import traffic_of
from penstock.cli.session import Decorator, Json, Session, changes_config, together, uses_gateway

_known_port = click.argument("port", shell_complete=port_names)


def _settings(*, is_new: bool) -> Decorator:
    return together(
        click.option(
            "--device",
            required=is_new,
            shell_complete=device_names,
            metavar="DEVICE",
            help="linux:NAME, pci:ADDRESS, bond:NAME or memif:PATH.",
        ),
        click.option(
            "--zone",
            required=is_new,
            type=click.Choice(["inside", "outside", "both"]),
            help="Cleartext is inside, and encrypted packets are outside. One arm is both.",
        ),
        click.option("--vlan", metavar="ID", help="Its 802.1Q tag, from 1 to 4094. [untagged]"),
        click.option(
            "--address",
            "addresses",
            multiple=True,
            callback=joined,
            metavar="ADDRESS/LENGTH",
            help="Repeat it, or use commas, to give them all.",
        ),
        click.option("--dhcp/--no-dhcp", default=None, help="Ask for an address and a router."),
        click.option("--mtu", metavar="BYTES", help="[a linux: device's own, or else 1500]"),
        click.option(
            "--ipsec-offload/--no-ipsec-offload", default=None, help="Let the NIC encrypt ESP."
        ),
    )


@click.group("port")
def port() -> None:
    """Manage ports and their VLANs."""


@port.command("list")
@click.option("--device", shell_complete=device_names, metavar="DEVICE", help="Only its ports.")
@uses_gateway
def list_ports(session: Session, device: str | None) -> None:
    """List the ports, with their links and traffic."""
    states = {state["name"]: state for state in session.api.get("status")["ports"]}
    ports = [
        entry | {"state": states.get(entry["name"])}
        for entry in session.api.get("ports")
        if device in (None, entry["device"])
    ]
    session.show(ports, lambda ports: table(map(_row, ports), "There are no such ports."))


@port.command()
@uses_gateway
def devices(session: Session) -> None:
    """List the devices that could take a port, and the VLANs that are taken."""
    found = list(session.api.items("devices", shared=True))
    session.show(found, lambda found: table(map(_device_row, found), "There are no devices."))


@port.command()
@click.argument("name")
@_settings(is_new=True)
@changes_config
def add(session: Session, **fields: object) -> None:
    """Add a port. Ports share a device if their VLANs differ.

    \b
      penstock port add guests --device linux:eth1 --vlan 20 --zone inside --address 10.20.0.1/24
      penstock port add arm --device linux:eth2 --zone both --dhcp
    """
    change(session, "POST", "ports", given(**fields))


@port.command()
@_known_port
@click.option("--rename", "name", metavar="NAME", help="Its new name.")
@_settings(is_new=False)
@changes_config
def edit(session: Session, port: str, **fields: object) -> None:
    """Change the settings that are given. '' clears one.

    \b
      penstock port edit guests --vlan 21
    """
    change_fields(session, port_path(port), given(**fields))


@port.command()
@_known_port
@changes_config
def delete(session: Session, port: str) -> None:
    """Remove a port. A device's last one gives it back to Linux."""
    change(session, "DELETE", port_path(port))


def _row(entry: Json) -> Json:
    state = entry["state"] or {"lease": None, "rx_bytes": 0, "tx_bytes": 0}
    leased = [f"{state['lease'] or 'no lease'} (DHCP)"] if entry["dhcp"] else []
    return {
        "name": entry["name"],
        "device": entry["device"],
        "VLAN": entry.get("vlan"),
        "zone": entry["zone"],
        "link": link_text(state["link_up"]) if entry["state"] else None,
        **traffic_of(state),
        "addresses": leased + entry["addresses"],
    }


def _device_row(device: Json) -> Json:
    return {
        "device": device["device"],
        "untagged port": device["untagged_port"],
        "VLANs": first_few(ranges(device["vlans"])) or None,
        "description": device["description"],
    }
