"""`penstock peer` and `tunnel`, and the commands that only look."""

import json
import stat

import pytest
from cli_support import Cli

from lab import build, keys
from lab.api import peers_path
from lab.namespace import run
from lab.tunnel import peer_state

pytestmark = pytest.mark.only_in("single")

ODD_NAME = "東京/a b?#%2F\u202e'"


@pytest.fixture
def cli(gateway):
    return Cli.beside(gateway)


@pytest.fixture
def tunnel(site):
    return site.tunnel.name


def new_public_key():
    return keys.text(keys.KeyPair().public)


def test_status_top_and_hardware(cli, gateway, tunnel):
    status = cli("status")
    assert status.split()[:2] == ["Health", "healthy"]
    assert tunnel in status
    panel = cli("top")
    assert "\033" not in panel
    for row in ("rx", "classify", "crypto", "tx", "port wan", f"tunnel {tunnel}"):
        assert panel.count(f"\n{row} ") == 1
    readings = cli("top", "--json", "--count", 2, "--interval", 0.2).splitlines()
    assert [len(json.loads(line)["stages"]) for line in readings] == [4, 4]
    assert gateway.api.get("hardware")["cpu_model"] in cli("hardware")


def test_top_redraws_until_it_is_interrupted(cli):
    with cli.on_terminal("top", "--interval", 0.2) as terminal:
        terminal.expect("\033[A")
        terminal.type("\x03")
        assert terminal.finish() == 0


def test_the_life_of_a_peer_with_an_odd_name(cli, gateway, tunnel):
    pair, secret = keys.KeyPair(), keys.text(keys.KeyPair().private)
    cli(
        *("peer", "add", tunnel, ODD_NAME, "--public-key", keys.text(pair.public)),
        *("--allowed-ips", "10.70.0.0/24", "--allowed-ips", "10.70.1.0/24,10.70.2.0/24"),
        *("--endpoint", "192.0.2.77:7", "--preshared-key-file", "-"),
        stdin=f"{secret}\n",
    )
    assert peer_state(tunnel, pair.public).endpoint == "192.0.2.77:7"
    shown = cli("peer", "show", tunnel, ODD_NAME)
    assert "東京/a b?#%2F\\u202e'" in shown
    assert "10.70.0.0/24, 10.70.1.0/24, 10.70.2.0/24" in shown
    exported = cli("peer", "export", tunnel, ODD_NAME, "--gateway-endpoint", "vpn.example:9")
    assert f"PresharedKey = {secret}\nEndpoint = vpn.example:9\n" in exported

    cli("peer", "edit", tunnel, ODD_NAME, "--endpoint", "", "--no-preshared-key", "--yes")
    assert not {"endpoint", "preshared_key"} & set(gateway.api.get(peers_path(tunnel, ODD_NAME)))
    assert "give --yes" in cli.refusal("peer", "disable", tunnel, ODD_NAME)
    cli("peer", "disable", tunnel, ODD_NAME, "--yes")
    assert [p["name"] for p in cli.json("peer", "list", "--state", "disabled")] == [ODD_NAME]
    cli("peer", "enable", tunnel, ODD_NAME)
    peer_state(tunnel, pair.public)
    cli("peer", "delete", tunnel, ODD_NAME, "--yes")
    with pytest.raises(LookupError):
        peer_state(tunnel, pair.public)


def test_the_file_for_new_keys_matches_the_gateway(cli, site, tunnel, tmp_path):
    peer, file = site.add_peer(), tmp_path / "laptop.conf"
    add = "peer", "add", tunnel, "laptop", "--allowed-ips", ",".join(peer.allowed_ips), "-o", file
    assert "dry run" in cli(*add, "--dry-run")
    assert not file.exists()
    result = cli.run(*add, "--qr")
    assert (result.stdout, stat.S_IMODE(file.stat().st_mode)) == ("", 0o600)
    assert "█" in result.stderr

    far_side = json.loads(cli("convert", file))
    public_key = run("wg", "pubkey", stdin=far_side["private_key"]).stdout.strip()
    preshared_key = far_side["peers"][0]["preshared_key"]
    assert f"{public_key}\t{preshared_key}" in run("wg", "show", tunnel, "preshared-keys").stdout
    assert "exists already" in cli.refusal(*add)


def test_a_list_follows_its_pages_and_tells_up_from_down(cli, site, gateway, flow):
    name = site.bench.tunnel_name()
    peers = [{"name": f"many {n}", "public_key": new_public_key()} for n in range(1100)]
    gateway.api.call("POST", "wireguard", {"name": name, "listen_port": 4000, "peers": peers})
    listed = cli.json("peer", "list", name, "--search", "MANY")
    assert [peer["name"] for peer in listed] == [peer["name"] for peer in peers]
    assert flow.works()
    _, row = cli("peer", "list", "--state", "up").splitlines()
    assert " s ago" in row


def test_refusals_name_the_field(cli, gateway, tunnel):
    add = "peer", "add", tunnel, "new", "--public-key", new_public_key()
    assert cli.refusal(*add, "--allowed-ips", "10.0.0.300").startswith("Error: allowed_ips[0]: ")
    assert cli.refusal("peer", "delete", tunnel, "..", "-y") == "Error: There is no peer '..'.\n"
    assert gateway.api.get(f"wireguard/{tunnel}")


def test_the_life_of_a_tunnel(cli, site, gateway):
    name = site.bench.tunnel_name()
    added = cli("tunnel", "add", name, "--listen-port", 4001, "--address", "10.71.0.1/24")
    assert run("wg", "show", name, "public-key").stdout in added
    cli("tunnel", "edit", name, "--mtu", 1300, "--no-clamp-mss", "--asymmetric-transit")
    assert site.box.show(f"link show dev {name}")[0]["mtu"] == 1300
    cli("tunnel", "disable", name, "--yes")
    (row,) = [line for line in cli("tunnel", "list").splitlines() if line.startswith(f"{name} ")]
    assert row.split()[1:4] == ["no", "4001", "10.71.0.1/24"]
    enabled = cli.json("tunnel", "enable", name)
    assert (enabled["clamp_mss"], enabled["asymmetric_transit"]) == (False, True)
    cli("tunnel", "delete", name, "--yes")
    assert gateway.api.request("GET", f"wireguard/{name}").status_code == 404


def test_a_second_tunnel_takes_the_next_free_port(cli, site):
    name = site.bench.tunnel_name()
    assert cli.json("tunnel", "add", name)["listen_port"] == site.tunnel.listen_port + 1
    cli("tunnel", "delete", name, "--yes")


def test_an_import_is_shown_before_it_is_made(cli, site, gateway, tmp_path):
    name, pair = site.bench.tunnel_name(), keys.KeyPair()
    file = tmp_path / f"{name}.conf"
    text = (
        f"[Interface]\nPrivateKey = {keys.text(pair.private)}\nPostUp = true\nListenPort = 4002\n"
        f"[Peer]\nPublicKey = {new_public_key()}\nAllowedIPs = 10.72.0.0/24\n"
    )
    file.write_text(text.replace("0.0/24", "0.0/42"))
    assert f"{file}: line 7: " in cli.refusal("tunnel", "import", file)
    file.write_text(text, encoding="utf-16")
    with cli.on_terminal("tunnel", "import", file) as terminal:
        terminal.expect("Go ahead?")
        assert gateway.api.request("GET", f"wireguard/{name}").status_code == 404
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert "line 3: PostUp" in terminal.screen
    assert "10.72.0.0/24" in terminal.screen
    assert keys.text(pair.private) not in terminal.screen
    assert gateway.api.get(f"wireguard/{name}")["state"]["public_key"] == keys.text(pair.public)


def test_bash_completes_names_and_quotes_them(cli, gateway, tunnel):
    peer = {"name": r"zz $(id) \n", "public_key": new_public_key()}
    gateway.api.call("POST", peers_path(tunnel), peer)
    script = f"""
        eval "$({build.PENSTOCK} completion bash)"
        offer() {{
            COMP_WORDS=(penstock "$@") COMP_CWORD=$# COMPREPLY=()
            _penstock_completion {build.PENSTOCK}
            eval "printf '%s\\n' ${{COMPREPLY[*]}}"
        }}
        offer peer show {tunnel}
        offer peer show {tunnel} zz
        offer peer show --state-dir {gateway.state_dir}/none {tunnel}
    """
    result = cli.machine.run(*cli.environment, "bash", "-c", script)
    assert (result.stdout.splitlines(), result.stderr) == ([tunnel, peer["name"], ""], "")
