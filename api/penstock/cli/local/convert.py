"""`penstock convert`: a wg-quick file as one entry for `wireguard:`."""

import json

import click


def _valid_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from pydantic import TypeAdapter, ValidationError

    from penstock.config.values import InterfaceName

    try:
        return str(TypeAdapter(InterfaceName).validate_python(name))
    except ValidationError as error:
        raise click.BadParameter(str(error.errors()[0]["ctx"]["error"])) from None


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, readable=False), metavar="FILE.conf")
@click.option(
    "--name",
    callback=_valid_name,
    metavar="NAME",
    help="The tunnel's name. Without it, one is made from the file's name.",
)
@click.option("--json", is_flag=True, expose_value=False, help="The output is always JSON.")
def convert(file: str, name: str | None) -> None:
    """Print a wg-quick file as JSON for `wireguard:`.

    The output holds the file's private and preshared keys. What is left out, such as hooks,
    which are never run, is reported on standard error. Give - to read standard input.
    """
    from penstock.config.problems import ConfigError
    from penstock.config.reading.syntax import decode
    from penstock.wgquick import convert as wgquick
    from penstock.wgquick.sections import MAX_FILE_MIB, require_size_within_limit

    source = "standard input" if file == "-" else click.format_filename(file)
    try:
        with click.open_file(file, "rb") as stream:
            data = stream.read((MAX_FILE_MIB << 20) + 1)
        require_size_within_limit(len(data))
        conversion = wgquick.convert(decode(data), name or wgquick.tunnel_name_for(file))
    except OSError as error:
        raise click.ClickException(f"Cannot read {source}: {error.strerror}.") from None
    except ConfigError as error:
        raise click.ClickException(str(ConfigError(error.problems, source))) from None
    for warning in conversion.warnings:
        click.echo(f"Warning: {source}: {warning}", err=True)
    # As bytes, because JSON is UTF-8 whatever the locale.
    click.echo(json.dumps(conversion.tunnel, indent=2, ensure_ascii=False).encode())
