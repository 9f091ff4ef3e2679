"""The package, installed by pip where only root can enter, runs the whole gateway."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from cli_support import Cli

from lab import build, keys
from lab.api import Api
from lab.namespace import run

pytestmark = pytest.mark.only_in("single")

PACKAGE = Path(__file__).parents[2] / "api"
PASSWORD = "correct horse battery"


def pip(*words, check=True):
    command = sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"
    return run(*command, *words, check=check, seconds=500)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Holds the package as it stands, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    litter = shutil.ignore_patterns("*.egg-info", "__pycache__", "build")
    shutil.copytree(PACKAGE, folder / "api", ignore=litter)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        run(*git, *words)
    return folder


@pytest.fixture(scope="module")
def offline(repository):
    """pip's options for resolving from what the package needs, which is fetched only once."""
    digest = hashlib.sha256((PACKAGE / "pyproject.toml").read_bytes() + sys.version.encode())
    wheels = build.BUILD / "cache/wheels" / digest.hexdigest()[:16]
    if not (complete := wheels / "complete").exists():
        wanted = repository / "api", "setuptools", "wheel"
        result = pip("download", "--dest", wheels, *wanted, check=False)
        if result.returncode != 0:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"pip cannot fetch the package's dependencies:\n{result.stderr}")
        complete.touch()
    return "--no-index", "--find-links", wheels


@pytest.fixture(params=["wheel", "git"])
def programs(request, repository, offline, tmp_path):
    """The folder that has `penstock` and the programs that it starts."""
    if request.param == "wheel":
        pip("wheel", *offline, "--no-deps", "--wheel-dir", tmp_path, repository / "api")
        (source,) = tmp_path.glob("penstock-*.whl")
    else:
        source = f"git+file://{repository}#subdirectory=api"
    (private := tmp_path / "private").mkdir(mode=0o700)
    run(sys.executable, "-m", "venv", "--without-pip", private / "venv")
    folder = private / "venv/bin"
    pip("--python", folder / "python", "install", *offline, source)
    for program in (build.RELEASE_DATAPLANE, build.BUILD / "bin/penstock-calibrate"):
        shutil.copy(program, folder)
    return folder


def test_the_installed_package_runs_the_gateway(programs, new_site, monkeypatch):
    monkeypatch.setattr(build, "PENSTOCK", programs / "penstock")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    site, gateway, tunnel = new_site, new_site.gateway, new_site.tunnel.name
    far = site.add_stock_peer()
    far.start()
    gateway.command, gateway.listen = build.PENSTOCK, ("0.0.0.0", 8443)
    gateway.write_config()
    gateway.launch("env", "--chdir=/", "--unset=PENSTOCKD", f"PATH={programs}:{os.environ['PATH']}")
    gateway.wait_until_healthy()
    assert Path(f"/proc/{gateway.expected_pid}/exe").resolve() == programs / "penstockd"
    site.host.run("ping", "-c", 1, "-w", 30, far.host[4])

    # The api has given up root by now, so it can import nothing more.
    browser = Api(gateway.namespace, gateway.url)
    account = {"name": "Zoë", "password": PASSWORD}
    secret = (gateway.state_dir / "setup-secret").read_text().strip()
    browser.call("POST", "setup", account | {"secret": secret})
    browser.call("POST", "login", account)
    for path, operations in browser.get("openapi.json")["paths"].items():
        if "get" in operations and "{" not in path and not path.endswith("/stream"):
            expected = 404 if "/appliance" in path else 200
            assert browser.request("GET", path).status_code == expected, path

    api, cli = gateway.api, Cli.beside(gateway)
    peer = {"name": "電話", "allowed_ips": ["10.74.0.1/32"], "endpoint": "phone.invalid:1"}
    assert "<svg" in api.call("POST", f"wireguard/{tunnel}/export/new-peer", peer)["qr_code_svg"]
    backup = api.call("POST", "backup", {"passphrase": PASSWORD})
    api.call("POST", "backup/restore", {"backup": backup, "passphrase": PASSWORD})
    text = f"[Interface]\nPrivateKey = {keys.text(keys.KeyPair().private)}\nDNS = 10.0.0.1\n"
    api.call("POST", "import/wg-quick", {"name": site.bench.tunnel_name(), "text": text})
    document, as_yaml = cli("config", "show"), {"Content-Type": "application/yaml"}
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        outcome = api.call("PUT", "config", content=document.encode(encoding), headers=as_yaml)
        assert not outcome["applied"]
    for slip, status in ((document.replace("mtu:", "mut:"), 422), ("a: [", 400), (b"\xff", 400)):
        assert api.request("PUT", "config", content=slip, headers=as_yaml).status_code == status
    assert f"tunnel {tunnel}" in cli("top")
    assert "Unexpected" not in gateway.output()
