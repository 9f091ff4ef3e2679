"""What can be known of the image without building it: its recipes, and its units."""

import configparser
import re
import subprocess
import tomllib
from hashlib import sha256
from pathlib import Path

import pytest
import yaml

from penstock.appliance.places import GRAFANA_PORT, METRICS_PORT
from penstock.cli.local.appliance import appliance

PROJECT = Path(__file__).parents[2]
EXTERNAL, IMAGES = PROJECT / "buildroot-external", PROJECT / "images"
PACKAGES = sorted((EXTERNAL / "package").iterdir())
SERVICES = sorted(IMAGES.rglob("*.service"))


def ini(path):
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(path.read_text())
    return parser


@pytest.mark.parametrize("folder", PACKAGES, ids=lambda folder: folder.name)
def test_a_recipe_keeps_to_buildroots_conventions(folder):
    name, prefix = folder.name, folder.name.upper().replace("-", "_")
    recipe, menu = (folder / f"{name}.mk").read_text(), (folder / "Config.in").read_text()
    assert recipe.startswith(f"{'#' * 80}\n#\n# {name}\n#\n{'#' * 80}\n\n")
    assert re.search(r"\n\$\(eval \$\(\w+-package\)\)\n\Z", recipe)
    assert menu.startswith(f'config BR2_PACKAGE_{prefix}\n\tbool "{name}"\n') and "\thelp\n" in menu
    assert f"/package/{name}/Config.in" in (EXTERNAL / "Config.in").read_text()

    values = dict(re.findall(r"^(\w+) \+?= (.*)", recipe.replace("\\\n\t", ""), re.MULTILINE))
    assert all(variable.startswith(f"{prefix}_") for variable in values)
    hashed = {
        file: digest
        for digest, file in re.findall(
            r"^sha256  ([0-9a-f]{64})  (\S+)$", (folder / f"{name}.hash").read_text(), re.MULTILINE
        )
    }
    assert values[f"{prefix}_LICENSE"]
    assert set(values[f"{prefix}_LICENSE_FILES"].split()) <= hashed.keys()
    if values.get(f"{prefix}_SITE_METHOD") == "local":
        own = Path(values[f"{prefix}_SITE"].replace("$(PENSTOCK_PROJECT)", str(PROJECT)), "LICENSE")
        licence = own if own.exists() else PROJECT / "LICENSE"
        assert hashed["LICENSE"] == sha256(licence.read_bytes()).hexdigest()
    elif f"{prefix}_SOURCE =\n" not in recipe:
        version = values[f"{prefix}_VERSION"]
        assert values[f"{prefix}_SOURCE"].replace(f"$({prefix}_VERSION)", version) in hashed
        assert values[f"{prefix}_SITE"].startswith("https://")


def test_the_image_has_every_python_library():
    project = tomllib.loads((PROJECT / "api/pyproject.toml").read_text())["project"]
    menu = (EXTERNAL / "package/penstock/Config.in").read_text()
    for requirement in project["dependencies"]:
        name = requirement.partition("==")[0].upper().replace("-", "_")
        assert f"select BR2_PACKAGE_PYTHON_{name}\n" in menu


def test_the_toolchain_has_the_headers_that_the_packages_need():
    """Of Bootlin's two, "stable" has those of Linux 4.19."""
    assert "_GLIBC_BLEEDING_EDGE=y\n" in (EXTERNAL / "configs/penstock_defconfig").read_text()
    for name in ("penstock", "penstockd", "penstock-strongswan"):
        menu = (EXTERNAL / "package" / name / "Config.in").read_text()
        assert "\tdepends on BR2_TOOLCHAIN_HEADERS_AT_LEAST_5_15" in menu


def test_a_build_that_has_lost_penstock_stops_at_once():
    command = ["make", "-f", EXTERNAL / "external.mk", "BR_BUILDING=y", "all"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "The image would lack Penstock" in result.stderr


def test_a_lost_kernel_option_fails_the_build(tmp_path):
    wanted, actual = tmp_path / "wanted", tmp_path / "actual"
    wanted.write_text("# Words\nCONFIG_A=y\nCONFIG_B=m\n# CONFIG_C is not set\n")
    for text, lost in (
        ("CONFIG_A=y\nCONFIG_B=m\nCONFIG_CC=y\n", []),
        ("CONFIG_AA=y\nCONFIG_B=y\nCONFIG_C=y\n", ["CONFIG_A", "CONFIG_B", "CONFIG_C"]),
    ):
        actual.write_text(text)
        command = [EXTERNAL / "board/check-options.sh", wanted, actual]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (result.returncode, re.findall(r"CONFIG_\w+", result.stderr)) == (bool(lost), lost)


def test_no_key_is_committed():
    files = [p for folder in (EXTERNAL, IMAGES) for p in folder.rglob("*") if p.is_file()]
    assert [path for path in files if b"-----BEGIN" in path.read_bytes()] == []


@pytest.mark.parametrize("path", SERVICES, ids=lambda path: path.name)
def test_a_unit_runs_what_exists_and_is_confined(path):
    unit = ini(path)
    program, *arguments = unit["Service"]["ExecStart"].split()
    if program == "/usr/bin/penstock":
        assert arguments[0] == "appliance" and arguments[1] in appliance.commands
    elif program.startswith("/usr/lib/penstock/"):
        assert (IMAGES / f"rootfs{program}").stat().st_mode & 0o111
    for other in re.findall(r"penstock-[\w-]+\.service", path.read_text()):
        assert other in [service.name for service in SERVICES]
    if unit["Service"].get("Restart"):
        assert unit["Unit"]["StartLimitIntervalSec"] == "0", "it would give up"
        assert unit["Service"]["NoNewPrivileges"] == "yes"
    if path.stem in ("penstock-api", "prometheus", "node-exporter", "grafana"):
        assert unit["Service"]["NetworkNamespacePath"] == "/run/netns/management"
        assert unit["Service"]["ProtectSystem"] == "strict"
        assert "CapabilityBoundingSet" in unit["Service"]


def test_monitoring_is_on_loopback_and_its_ports_agree():
    units = {path.stem: path.read_text() for path in SERVICES}
    listens = {
        n: re.search(r"listen-address=(\S+)", units[n])[1] for n in ("prometheus", "node-exporter")
    }
    jobs = yaml.safe_load((IMAGES / "rootfs/etc/prometheus/prometheus.yml").read_text())
    targets = [job["static_configs"][0]["targets"][0] for job in jobs["scrape_configs"]]
    assert targets == [f"127.0.0.1:{METRICS_PORT}", listens["node-exporter"]]
    source = yaml.safe_load((IMAGES / "monitoring/grafana-datasource.yml").read_text())
    assert source["datasources"][0]["url"] == f"http://{listens['prometheus']}"
    assert all(address.startswith("127.0.0.1:") for address in listens.values())
    server = ini(IMAGES / "grafana/grafana.ini")["server"]
    assert (server["http_addr"], int(server["http_port"])) == ("127.0.0.1", GRAFANA_PORT)
