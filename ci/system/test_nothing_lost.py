"""Live changes outlast a start with `--config`, and secrets outlast being left out."""

import json
import shlex
from contextlib import suppress

import pytest
from api_checks import peer_named, problem
from cli_support import Cli

from lab.api import peers_path
from lab.keys import text
from lab.namespace import run
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")


def names(site):
    return [peer["name"] for peer in site.gateway.api.get(peers_path(site.tunnel.name))["items"]]


def file_warnings(gateway):
    return [w for w in gateway.api.get("status")["warnings"] if str(gateway.config_file) in w]


def restart(gateway):
    assert gateway.stop() == 0
    gateway.start()


def test_an_unchanged_file_keeps_live_changes_and_starts_on_a_full_disk(new_site):
    site, gateway, disk = new_site, new_site.gateway, new_site.gateway.state_dir
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "state", disk)
    site.bench.callback(run, "umount", "--lazy", disk)
    gateway.add_port("spare", "inside", f"memif:{site.bench.folder}/spare.sock", [], 1500)

    def restart_on_a_full_disk():
        assert gateway.stop() == 0
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        gateway.launch()
        gateway.wait_until_healthy()
        (disk / "filler").unlink()

    site.start()
    assert names(site) == []
    restart_on_a_full_disk()
    stock = site.add_stock_peer()
    stock.start()
    gateway.api.call("POST", peers_path(site.tunnel.name), stock.peer.document())
    restart_on_a_full_disk()
    reach(site.host, stock.host[4])
    assert gateway.api.get("status")["revision"] == 2 and file_warnings(gateway) == []


def test_both_changed_warns_until_its_command_is_run(new_site):
    site, gateway = new_site, new_site.gateway
    gateway.file_may_conflict = True
    site.start()
    gateway.api.call("POST", peers_path(site.tunnel.name), peer_named("live"))
    gateway.add_port("spare", "inside", f"memif:{site.bench.folder}/spare.sock", [], 1500)
    restart(gateway)
    (warning,) = file_warnings(gateway)
    assert "add port 'spare'; remove peer 'live'" in warning and warning in gateway.output()
    assert names(site) == ["live"]

    Cli(gateway.namespace)(*shlex.split(warning.partition("run: ")[2])[1:], "--yes")
    assert names(site) == [] and file_warnings(gateway) == []
    gateway.api.call("POST", peers_path(site.tunnel.name), peer_named("later"))
    restart(gateway)
    assert names(site) == ["later"] and file_warnings(gateway) == []

    site.add_peer()
    gateway.write_config()
    wait_for(lambda: file_warnings(gateway), "the edit to be noticed")


def test_a_preshared_key_is_kept_until_it_is_removed_or_rolled_back(new_site):
    site = new_site
    peer, key = site.add_peer(), text(bytes(range(32)))
    site.start()
    api = site.gateway.api
    path = peers_path(site.tunnel.name, peer.document()["name"])
    backup = api.call("POST", "backup", {})

    def has_key():
        return key in run("wg", "show", site.tunnel.name, "preshared-keys").stdout

    for terms, remove in (
        ("", lambda: api.call("PUT", path, peer.document() | {"preshared_key": "none"})),
        ("", lambda: api.call("POST", "revisions/1/rollback")),
        ("", lambda: api.call("POST", "backup/restore", {"backup": backup})),
        ("?confirm_within=600", lambda: api.call("POST", "config/cancel")),
    ):
        api.call("PATCH", path + terms, {"preshared_key": key})
        assert not api.call("PUT", path, peer.document())["outcome"]["applied"]
        assert not api.call("PUT", "config", content=site.gateway.config_file.read_text())[
            "applied"
        ]
        assert has_key()
        remove()
        assert not has_key()


def test_an_unfit_key_is_refused_by_every_way_in_but_a_restore(new_site, tmp_path):
    site, gateway = new_site, new_site.gateway
    site.start()
    api, cli = gateway.api, Cli.beside(gateway)
    tunnel = site.add_ipsec(enabled=False).document()
    refusal = problem(api.request("POST", "ipsec", tunnel | {"psk": "${CLOUD_PSK}"}), 422)
    assert [error["field"] for error in refusal["errors"]] == ["psk"]

    document = api.get("config") | {"ipsec": [tunnel | {"psk": "KEY"}]}
    file = tmp_path / "cut.yaml"
    file.write_text("---\n" + json.dumps(document).replace('"KEY"', "&Xy7 a long secret"))
    assert "line 2: ipsec[0].psk: begins with '&'" in cli.refusal("config", "apply", file)
    assert (
        "anchor" in problem(api.request("PUT", "config", content=file.read_text()), 422)["detail"]
    )

    backup = api.call("POST", "backup", {})
    backup["content"]["config"]["ipsec"] = [tunnel | {"psk": "a"}]
    api.call("POST", "backup/restore", {"backup": backup})
    assert any("under 20 characters" in w for w in api.get("status")["warnings"])
    api.call("PUT", f"ipsec/{tunnel['name']}", tunnel | {"psk": "a", "dpd_seconds": 5})
    assert 'secret = "a"' in cli("ipsec", "export", tunnel["name"])

    assert gateway.stop() == 0
    gateway.config_file.write_text(file.read_text())
    assert gateway.launch().wait() == 1 and "anchor" in gateway.process.output()
