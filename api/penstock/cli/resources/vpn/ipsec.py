"""`penstock ipsec`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from penstock.cli import far_side
from penstock.cli.changing import change, change_fields, given, joined, outcome_lines, submit
from penstock.cli.completion import ipsec_names
from penstock.cli.files import read_secret
from penstock.cli.output import ago, condition_of, facts, table, word_for
from penstock.cli.paths import LARGEST_PAGE, ipsec_path
from penstock.cli.pem_files import read_chain_file, read_key_file
from penstock.cli.resources.observing.status import traffic_of
from penstock.cli.session import (
    FILE,
    Decorator,
    Json,
    Session,
    changes_config,
    together,
    uses_gateway,
)

_CERTIFICATE_FIELDS = ("certificate", "private_key", "remote_ca")


def _list(name: str, metavar: str, meaning: str) -> Decorator:
    return click.option(name, multiple=True, callback=joined, metavar=metavar, help=meaning)


def _number(name: str, metavar: str, meaning: str) -> Decorator:
    return click.option(name, type=int, metavar=metavar, help=meaning)


def _switch(name: str, meaning: str) -> Decorator:
    return click.option(f"--{name}/--no-{name}", default=None, help=meaning)


def _file(name: str, meaning: str) -> Decorator:
    return click.option(f"--{name}-file", type=FILE, metavar="FILE", help=meaning)


_known_tunnel = click.argument("tunnel", shell_complete=ipsec_names)
_settings = together(
    click.option("--remote", metavar="HOST", help="The far end. Without it, that must initiate."),
    _list("--local-subnets", "PREFIX", "On this side. Repeat it, or use commas, to give them all."),
    _list("--remote-subnets", "PREFIX", "On the far side. They also become routes."),
    _file("psk", "Holds the pre-shared key."),
    _file("certificate", "In place of that: ours, as PEM with its chain."),
    _file("private-key", "The certificate's."),
    _file("remote-ca", "The certificate of whoever signs the far end's."),
    click.option("--local-id", metavar="ID", help="[the certificate's subject, or our address]"),
    click.option("--remote-id", metavar="ID", help="[what --remote is]"),
    click.option("--local-address", metavar="ADDRESS", help="[the one that reaches the far end]"),
    _switch("initiate", "Initiate, and not only respond."),
    _switch("sa-per-subnet", "Negotiate each pair of subnets apart."),
    _list("--ciphers", "NAME", "The preferred first, such as aes256gcm. [all]"),
    _list("--groups", "NAME", "Diffie-Hellman groups, such as ecp256 or 14. [all]"),
    click.option("--pfs", type=click.Choice(["optional", "required"]), help="[at first optional]"),
    _switch("force-nat-t", "Send ESP in UDP even without a NAT."),
    _number("--rekey-seconds", "SECONDS", "For ESP's keys. [at first 3600]"),
    _number("--rekey-megabytes", "MEGABYTES", "Or after so much; 0 for no limit."),
    _number("--ike-rekey-seconds", "SECONDS", "For IKE's keys. [at first 14400]"),
    _number("--dpd-seconds", "SECONDS", "The silence before a probe. [at first 10]"),
    click.option("--mtu", metavar="BYTES", help="Of inner packets. [what fits the outside port]"),
    _switch("clamp-mss", "Make TCP fit the MTU."),
    _switch("asymmetric-transit", "Accept packets from other tunnels' prefixes."),
)


def _content_of(field: str, file: Path) -> str:
    """Without its blank lines. The spaces in a key's own line are part of the key."""
    if field in _CERTIFICATE_FIELDS:
        return read_key_file(file) if field == "private_key" else read_chain_file(file)[0]
    return "\n".join(line for line in read_secret(file).split("\n") if line.strip())


def _fields(**options: object) -> Json:
    """A key takes the place of certificates, and the other way round."""
    fields = {name.removesuffix("_file"): value for name, value in given(**options).items()}
    has_key, has_certificates = "psk" in fields, any(f in fields for f in _CERTIFICATE_FIELDS)
    if has_key and has_certificates:
        raise click.UsageError("Give --psk-file or the files for certificates, not both.")
    cleared = _CERTIFICATE_FIELDS if has_key else ("psk",) if has_certificates else ()
    files = {name: _content_of(name, f) for name, f in fields.items() if isinstance(f, Path)}
    return fields | files | dict.fromkeys(cleared)


@click.group()
def ipsec() -> None:
    """Manage IPsec tunnels."""


@ipsec.command("list")
@click.option("--search", metavar="TEXT", help="In a name, address, identity or subnet.")
@click.option("--state", type=click.Choice(["up", "down", "disabled"]), help="Only such tunnels.")
@uses_gateway
def list_tunnels(session: Session, search: str | None, state: str | None) -> None:
    """List the IPsec tunnels.

    \b
      penstock ipsec list --state down
    """
    entries = session.api.items("ipsec", search=search, limit=LARGEST_PAGE)
    tunnels = [entry for entry in entries if state in (None, word_for(entry["state"]))]
    if_empty = "No IPsec tunnel matches." if search or state else "There are no IPsec tunnels."
    session.show(tunnels, lambda tunnels: table(map(_row, tunnels), if_empty))


@ipsec.command()
@_known_tunnel
@uses_gateway
def show(session: Session, tunnel: str) -> None:
    """Show a tunnel, what was negotiated and, if it is down, why."""
    session.show(session.api.get(ipsec_path(tunnel)), _details)


@ipsec.command()
@click.argument("name")
@_settings
@changes_config
def add(session: Session, **options: Any) -> None:
    """Add a tunnel. Unless a key or certificates are given, a key is made.

    \b
      penstock ipsec add cloud --remote 198.51.100.7 --psk-file key.txt \\
        --local-subnets 10.1.0.0/24 --remote-subnets 10.3.0.0/16
    """
    from penstock.config.keys import generate_psk

    fields, notes = _fields(**options), []
    if "psk" not in fields:
        fields["psk"] = generate_psk()
        command = session.command_line("ipsec", "export", options["name"])
        notes = (
            [] if session.dry_run else ["Its new key is in the far side's file:", f"  {command}"]
        )
    reply = submit(session, "POST", "ipsec", fields)
    session.show(reply, lambda reply: [*outcome_lines(session, reply), *notes])


@ipsec.command()
@_known_tunnel
@click.option("--rename", "name", metavar="NAME", help="Its new name. Its SAs stay.")
@_settings
@changes_config
def edit(session: Session, tunnel: str, **options: Any) -> None:
    """Change the settings that are given. '' clears one.

    \b
      penstock ipsec edit cloud --ciphers aes256gcm --groups ecp384 --local-id ''
    """
    change_fields(session, ipsec_path(tunnel), _fields(**options))


@ipsec.command()
@_known_tunnel
@changes_config
def enable(session: Session, tunnel: str) -> None:
    """Let a tunnel come up again."""
    change_fields(session, ipsec_path(tunnel), {"enabled": True})


@ipsec.command()
@_known_tunnel
@changes_config
def disable(session: Session, tunnel: str) -> None:
    """End a tunnel's SAs, and drop its traffic."""
    change_fields(session, ipsec_path(tunnel), {"enabled": False})


@ipsec.command()
@_known_tunnel
@changes_config
def delete(session: Session, tunnel: str) -> None:
    """Delete a tunnel, with its routes."""
    change(session, "DELETE", ipsec_path(tunnel))


@ipsec.command()
@_known_tunnel
@uses_gateway
def restart(session: Session, tunnel: str) -> None:
    """End a tunnel's SAs, so that it is negotiated anew."""
    reply = session.api.call("POST", f"{ipsec_path(tunnel)}/restart")
    command = session.command_line("ipsec", "show", tunnel)
    session.show(reply, lambda _: ["Restarted. To see how it goes:", f"  {command}"])


@ipsec.command()
@_known_tunnel
@click.option(
    "--gateway-address",
    metavar="HOST",
    help="Where the far side reaches us, as behind NAT. [our address in the tunnel's settings]",
)
@far_side.output_option
@uses_gateway
def export(session: Session, tunnel: str, gateway_address: str | None, output: Path | None) -> None:
    """Print the far side's swanctl.conf, for strongSwan.

    It holds the pre-shared key. With certificates, it says what the far side must supply.
    """
    path, request = f"{ipsec_path(tunnel)}/export", given(gateway_address=gateway_address)
    far_side.deliver(session, output, lambda: session.api.call("POST", path, request))


def _row(entry: Json) -> Json:
    state = entry["state"]
    return {
        "name": entry["name"],
        "state": condition_of(state),
        "far end": state["endpoint"] or entry.get("remote"),
        **traffic_of(state),
        "remote subnets": entry["remote_subnets"],
    }


def _details(entry: Json) -> Iterator[str]:
    state = entry["state"]
    yield from facts(
        {
            "Name": entry["name"],
            "State": condition_of(state),
            "Why": state["advice"],
            "Remote": entry.get("remote"),
            "Local ID": entry.get("local_id"),
            "Remote ID": entry.get("remote_id"),
            "Authentication": "pre-shared key" if "psk" in entry else "certificates",
            "Local subnets": entry["local_subnets"],
            "Remote subnets": entry["remote_subnets"],
            "Our end": state["local"],
            "Far end": state["endpoint"],
            "NAT-T": state["nat_t"] if state["up"] else None,
            "MTU": state["mtu"],
            "IKE": state["ike_proposal"],
            "Established": state["established"] and ago(state["established"]),
            **{label.capitalize(): amount for label, amount in traffic_of(state).items()},
        }
    )
    for child in state["children"]:
        yield from ["", *_child_details(child)]


def _child_details(child: Json) -> list[str]:
    port, seconds = child["offloaded_to"], child["rekey_in_seconds"]
    return facts(
        {
            "SAs": f"{child['spi_in']} in, {child['spi_out']} out",
            "From": child["local_subnets"],
            "To": child["remote_subnets"],
            "Cipher": child["cipher"],
            "PFS": child["pfs_group"],
            "ESN": child["extended_sequence_numbers"],
            "Age": f"{child['age_seconds']:,} s",
            "Rekey in": None if seconds is None else f"{seconds:,} s",
            "Runs": f"on the NIC of port {port}" if port else "in software",
            "Why": child["in_software_because"],
        }
    )
