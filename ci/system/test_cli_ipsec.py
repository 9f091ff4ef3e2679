"""`penstock ipsec`, and IPsec in the commands that only look."""

import stat

import pytest
from cli_support import Cli

from lab import certificates
from lab.traffic import reach

pytestmark = pytest.mark.only_in("single")

SUBNETS = ("--local-subnets", "10.1.0.0/24", "--remote-subnets", "172.20.0.0/24")


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    return plan.add_stock_ipsec()


@pytest.fixture
def cli(gateway):
    return Cli.beside(gateway)


def row_of(name, text):
    return next(line.split() for line in text.splitlines() if line.startswith(f"{name} "))


def test_a_tunnel_that_is_up_is_seen_everywhere(site, cli, stock):
    reach(site.host, stock.host[4])
    assert row_of(stock.name, cli("status"))[1] == "up"
    assert row_of(stock.name, cli("ipsec", "list", "--state", "up"))[1] == "up"
    shown = cli("ipsec", "show", stock.name)
    assert row_of("Cipher", shown) == ["Cipher", "AES-128-GCM"]
    assert stock.tunnel.psk not in shown
    assert f"\ntunnel {stock.name} " in cli("top")
    assert cli("ipsec", "restart", stock.name).startswith("Restarted.")
    reach(site.host, stock.host[4])


def test_from_a_new_key_to_a_given_one_to_certificates(cli, tmp_path):
    add = ("ipsec", "add", "depot", "--remote-id", "depot.example.net", *SUBNETS)
    assert "'3des' is refused as too weak" in cli.refusal(*add, "--ciphers", "3des")
    assert "penstock ipsec export depot" in cli(*add, "--groups", "14")
    cli("ipsec", "export", "depot", "--output", tmp_path / "far.conf")
    assert stat.S_IMODE((tmp_path / "far.conf").stat().st_mode) == 0o600
    assert len(row_of("        secret", (tmp_path / "far.conf").read_text())[2]) > 40

    edit = ("ipsec", "edit", "depot", "--yes")
    assert "ends with a space" in cli(*edit, "--psk-file", "-", stdin="\ufeff0000007 é \r\n \r\n")
    assert 'secret = "0000007 é "' in cli("ipsec", "export", "depot")

    own = certificates.issue("own")
    files = {"certificate": own.pem, "private-key": own.key_pem, "remote-ca": own.pem}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    cli(*edit, *(f"--{name}-file={tmp_path / name}" for name in files))
    assert "psk" not in cli.json("ipsec", "show", "depot")

    assert "give --yes" in cli.refusal("ipsec", "delete", "depot")
    assert "Removed IPsec tunnel 'depot'" in cli("ipsec", "delete", "depot", "--yes")
