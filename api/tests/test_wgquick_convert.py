"""Reading wg-quick files."""

import base64
import hashlib
import json
import re
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penstock.config.keys import public_key_of
from penstock.config.load import validate
from penstock.config.model import MAX_ALLOWED_IPS, MAX_PEERS
from penstock.config.problems import ConfigError
from penstock.wgquick.convert import convert, tunnel_name_for
from penstock.wgquick.sections import MAX_FILE_MIB, MAX_LINES

SAMPLES = Path(__file__).parent / "samples" / "wg-quick"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def key(seed):
    return base64.b64encode(hashlib.sha256(str(seed).encode()).digest()).decode()


PRIVATE, PUBLIC, SHARED = key("private"), key("public"), key("shared")
CLEAN = f"""\
[Interface]
PrivateKey = {PRIVATE}
Address = 10.9.0.1/24, fd00:9::1/64
ListenPort = 51821

[Peer]
PublicKey = {PUBLIC}
PresharedKey = {SHARED}
AllowedIPs = 10.2.0.0/16, fd00:2::/48
Endpoint = 192.0.2.7:51820
PersistentKeepalive = 25
"""


def in_interface(lines):
    """They start at line 5."""
    return CLEAN.replace("\n\n", f"\n{lines}\n\n")


def in_peer(lines):
    """They start at line 12."""
    return f"{CLEAN}{lines}\n"


def converted(text):
    """Whatever is converted must also pass the document's own checks."""
    conversion = convert(text, "wg0")
    validate({"version": 1, "wireguard": [json.loads(json.dumps(conversion.tunnel))]})
    return conversion


def refusal(text):
    with pytest.raises(ConfigError) as caught:
        convert(text, "wg0")
    return str(caught.value)


def shows_a_key(message):
    pieces = (k[n : n + 10] for k in (PRIVATE, PUBLIC, SHARED) for n in range(34))
    return any(piece in message for piece in pieces)


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["ok"]])
def test_a_good_sample(name):
    text, expected = (SAMPLES / name).read_bytes().decode(), EXPECTED[name]
    conversion = converted(text)
    tunnel = conversion.tunnel
    assert f"PrivateKey = {tunnel['private_key']}" in text
    for field in ("listen_port", "addresses", "mtu"):
        assert tunnel.get(field) == expected.get(field)
    for peer, wanted in zip(tunnel["peers"], expected["peers"], strict=True):
        assert {field: peer[field] for field in wanted} == wanted
    if "peer_names" in expected:
        assert [peer["name"] for peer in tunnel["peers"]] == expected["peer_names"]
    assert expected.get("warning_mentions", "") in "".join(conversion.warnings)


@pytest.mark.parametrize("name", [name for name in EXPECTED if not EXPECTED[name]["ok"]])
def test_a_bad_sample(name):
    message = refusal((SAMPLES / name).read_text())
    assert re.match(r"line \d+: ", message)
    assert EXPECTED[name]["message_mentions"] in message
    assert not re.search(r"[A-Za-z0-9+/]{20}", message)


def test_every_field_is_carried_over():
    conversion = converted(in_interface("MTU = 1380\nTable = off"))
    assert conversion.warnings == []
    assert conversion.tunnel == {
        "name": "wg0",
        "private_key": PRIVATE,
        "listen_port": 51821,
        "addresses": ["10.9.0.1/24", "fd00:9::1/64"],
        "mtu": 1380,
        "route_allowed_ips": False,
        "peers": [
            {
                "name": "peer-1",
                "public_key": PUBLIC,
                "preshared_key": SHARED,
                "endpoint": "192.0.2.7:51820",
                "allowed_ips": ["10.2.0.0/16", "fd00:2::/48"],
                "persistent_keepalive": 25,
            }
        ],
    }


SAME_AS_CLEAN = {
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no spaces": CLEAN.replace(" ", ""),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "indented": CLEAN.replace("\n", " \n\t"),
    "lower case": re.sub(r"(?m)^[\w\[]+", lambda word: word[0].lower(), CLEAN),
    "joined files": CLEAN.replace("[", "\ufeff["),
    "spaces inside": CLEAN.replace("[Peer]", "[ Peer ]").replace("AllowedIPs", "Allowed IPs"),
    "peer first": "\n\n".join(reversed(CLEAN.split("\n\n"))),
    "two interfaces": CLEAN.replace("ListenPort = 51821", "") + "[Interface]\nListenPort=51821",
    "addresses by spaces": CLEAN.replace("/24,", "/24"),
    "netmask": CLEAN.replace("/24", "/255.255.255.0"),
    "bracketed IPv4": CLEAN.replace("192.0.2.7", "[192.0.2.7]"),
    "said twice": in_peer("AllowedIPs = 10.2.0.0/16\nPersistentKeepalive = 25"),
    "asks for nothing": in_interface(
        "Address =\nMTU =\nDNS =\nPreUp =\nTable = auto\nFwMark = off\nSaveConfig = False"
    ),
    "separators in a comment": in_interface("# a\u2028MTU = 1300\x0cMTU = 1300"),
}


@pytest.mark.parametrize("kind", SAME_AS_CLEAN)
def test_the_way_it_is_written_does_not_matter(kind):
    assert converted(SAME_AS_CLEAN[kind]) == converted(CLEAN)


@pytest.mark.parametrize(
    ("line", "changes", "warning"),
    [
        ("DNS = 10.0.0.53", {}, "line 5: DNS: left out"),
        ("FwMark = 7", {}, "line 5: FwMark: left out"),
        ("SaveConfig = true", {}, "line 5: SaveConfig: left out"),
        ("Table = 200", {}, "line 5: Table: there is no table '200'"),
        ("MTU = 65000", {"mtu": 9136}, "line 5: MTU: 65000 becomes 9136"),
        ("MTU = 1200", {"mtu": 1280}, "a tunnel that carries IPv6"),
        ("Address = 10.9.0.1/16", {}, "already has 10.9.0.1/24"),
        ("Address = 127.0.0.2", {}, "left out, because 127.0.0.2 is a loopback"),
        ("ListenPort = 0", {"listen_port": None}, "Penstock's default, 51820"),
        ("ListenPort = 7", {"listen_port": 7}, "line 5: ListenPort: replaces the one on line 4"),
    ],
)
def test_what_changes_in_the_interface_is_reported(line, changes, warning):
    conversion = converted(in_interface(line))
    assert conversion.tunnel == converted(CLEAN).tunnel | changes
    assert warning in "\n".join(conversion.warnings) and "`" not in "".join(conversion.warnings)


@pytest.mark.parametrize(
    ("written", "endpoint", "warning"),
    [
        ("2001:db8::7:51820", "[2001:db8::7]:51820", "has no brackets"),
        ("[fe80::1%eth0]:51820", None, "cannot send to"),
        ("0.0.0.0:51820", None, "cannot send to"),
        ("vpn.example.net:0", None, "cannot send to"),
    ],
)
def test_an_odd_endpoint_is_reported(written, endpoint, warning):
    conversion = converted(CLEAN.replace("192.0.2.7:51820", written))
    assert conversion.tunnel["peers"][0]["endpoint"] == endpoint
    assert warning in conversion.warnings[0]


@pytest.mark.parametrize("hook", ["PreUp", "PostUp", "PreDown", "PostDown"])
def test_a_hook_is_reported_but_neither_run_nor_shown(hook, tmp_path):
    conversion = converted(in_interface(f"{hook} = echo {PRIVATE} > {tmp_path}/ran"))
    assert conversion.warnings == [
        f"line 5: {hook}: this hook is left out: Penstock never runs commands from a file"
    ]
    assert list(tmp_path.iterdir()) == []


def test_many_warnings_do_not_bury_a_hook():
    peers = "".join(f"[Peer]\nPublicKey = {key(n)}\n" for n in range(100))
    warnings = converted(peers + in_interface("PostUp = true")).warnings
    assert "PostUp" in warnings[-2]
    assert warnings[-1] == "AllowedIPs: 80 more warnings are not shown"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file has no [Interface]"),
        (CLEAN.replace("[Interface]\n", ""), "line 1: PrivateKey: belongs under [Interface]"),
        (CLEAN.replace("[Peer]", ""), "line 7: PublicKey: belongs under [Peer]"),
        (CLEAN.replace("[Peer]", "[Peers]"), "line 6: a section starts with"),
        (CLEAN.replace(PRIVATE, "A" * 43 + "="), "line 2: PrivateKey: is all zeros"),
        (CLEAN.replace(PUBLIC, "A" * 43 + "="), "line 7: PublicKey: is all zeros"),
        (CLEAN.replace(PUBLIC, PUBLIC[:42] + "B="), "line 7: PublicKey: does not end as"),
        (CLEAN.replace(PUBLIC, PRIVATE), "line 7: PublicKey: is the tunnel's own private"),
        (CLEAN.replace(PUBLIC, public_key_of(PRIVATE)), "line 7: PublicKey: is the tunnel's own"),
        (CLEAN.replace("PrivateKey =", "PrivateKey:"), "line 2: PrivateKey: needs '='"),
        (in_interface('Table = "off"'), "line 5: Table: has its value in quotes"),
        (in_interface("; note"), "line 5: is not a comment"),
        (in_interface("```"), "line 5: is a Markdown fence"),
        (in_interface("Adress = 1"), "line 5: Adress: is not a wg-quick setting; did you mean Add"),
        (in_interface("Address = 10.0.0.256"), "line 5: Address: '10.0.0.256' is not an address"),
        (in_interface("MTU = 01420"), "line 5: MTU: must be a whole number"),
        (in_interface("ListenPort = 65536"), "line 5: ListenPort: '65536' is not a port"),
        (in_interface("SaveConfig = yes"), "line 5: SaveConfig: must be true or false"),
        (in_interface("FwMark = 0x100000000"), "line 5: FwMark: must be"),
        (in_peer("[Peer]"), "line 12: PublicKey: is missing"),
        (in_peer("AllowedIPs = 10.3.0.0/16 10.4.0.0/16"), "line 12: AllowedIPs: '10.3.0.0/1610"),
        (in_peer("AllowedIPs = 10.3.0.0/0.0.0.255"), "line 12: AllowedIPs: '10.3.0.0/0.0.0.255'"),
        (in_peer("AllowedIPs = ,"), "line 12: AllowedIPs: '' is not a prefix"),
        (in_peer("Endpoint = vpn.example.net"), "line 12: Endpoint: 'vpn.example.net' must be"),
        (in_peer("Endpoint = 2001:db8::7"), "line 12: Endpoint: '2001:db8::7' must be"),
        (in_peer("Endpoint = 192.0.2.256:1"), "line 12: Endpoint: '192.0.2.256' is not"),
        (in_peer("PersistentKeepalive = 25s"), "line 12: PersistentKeepalive: must be"),
        (
            in_peer(f"[Peer] # b\nPublicKey = {PUBLIC}"),
            "line 13: PublicKey: peer 'b' is a duplicate of peer 'peer-1' on line 7",
        ),
        (
            in_peer(f"[Peer] # b\nPublicKey = {key(2)}\nAllowedIPs = 10.2.3.4/16"),
            "line 14: AllowedIPs: 10.2.0.0/16 on peer 'b' is already on peer 'peer-1' on line 9",
        ),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_refusal_names_the_line_and_the_cause(text, message):
    assert refusal(text).startswith(message)


def test_a_key_in_the_wrong_place_is_not_shown():
    names = ["Address", "MTU", "Table", "SaveConfig", "FwMark", "ListenPort", "DNS", "Secret"]
    texts = [in_interface(f"{name} = {SHARED}") for name in names]
    texts += [in_peer(f"{name} = {SHARED}") for name in ("Endpoint", "AllowedIPs")]
    texts += [in_peer(SHARED[n:]) for n in range(40)]
    texts += [in_peer(f"[Peer]\n# {label}{SHARED}\nPublicKey={key(2)}") for label in ("", "Name=")]
    for text in texts:
        try:
            said = "".join(convert(text, "wg0").warnings)
        except ConfigError as error:
            said = str(error)
        assert said
        assert not shows_a_key(said)


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("[Peer] # a\nK\n[Peer]\n# b\nK", ["a", "b"]),
        ("# a\n[Peer]\nK\n# b\n[Peer]\nK", ["a", "b"]),
        ("# Peers\n\n# --- a ---\n\n[Peer]\nK\n# a remark\n\n[Peer]\nK", ["a", "peer-2"]),
        ("[Peer]\nK\n# Name = a\n\n[Peer]\nK\n# Name: b #2", ["a", "b #2"]),
        ("### Client a\n[Peer]\nK\n\n# Client: b\n[Peer]\nK", ["a", "b"]),
        ("# BEGIN_PEER a\n[Peer]\nK\n# END_PEER a\n# BEGIN_PEER b\n[Peer]\nK", ["a", "b"]),
        ("### begin a ###\n[Peer]\nK\n### end a ###\n[Peer]\nK", ["a", "peer-2"]),
        ("# ID: 7\n# Name:   a\n# Email: a@example.net\n[Peer]\nK", ["a"]),
        ("# old\n#[Peer]\n#PublicKey = x\n\n[Peer]\n#Endpoint = x:1\nK", ["peer-1"]),
        ("# a\n[Peer]\nK\n# a\n[Peer]\nK\n# a (2)\n[Peer]\nK", ["a", "a (3)", "a (2)"]),
        ("# 東京\t'1'/\x1b2\n[Peer]\nK", ["東京 '1'/ 2"]),
        (f"# {'é' * 200}\n[Peer]\nK\n" * 2, ["é" * 128, "é" * 119 + " (2)"]),
    ],
)
def test_names_come_from_comments(layout, names):
    peers = re.sub(r"(?m)^K$", lambda match: f"PublicKey = {key(match.start())}", layout)
    tunnel = converted(f"[Interface]\nPrivateKey = {PRIVATE}\n\n{peers}").tunnel
    assert [peer["name"] for peer in tunnel["peers"]] == names


@seeded
@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text(" \n#=,:/[]%.0a\0é٣", max_size=4))
def test_a_damaged_file_is_valid_or_refused_by_line(start, length, inserted):
    text = CLEAN[:start] + inserted + CLEAN[start + length :]
    try:
        convert(text, "wg0")
    except ConfigError as error:
        assert 1 <= error.problems[0].line <= text.count("\n") + 1
        assert not shows_a_key(str(error))
    else:
        assert converted(text).tunnel["name"] == "wg0"


def test_the_most_peers_fit_and_one_more_does_not():
    peers = "".join(
        f"\n# Name = branch\n[Peer]\nPublicKey = {key(n)}\nPresharedKey = {SHARED}\n"
        f"AllowedIPs = 10.3.{n >> 8}.{n & 255}/32\n"
        for n in range(MAX_PEERS - 1)
    )
    assert len(convert(CLEAN + peers, "wg0").tunnel["peers"]) == MAX_PEERS
    assert "limit of 65,000 peers" in refusal(CLEAN + peers + "[Peer]")


@pytest.mark.parametrize(
    ("start", "filler", "count"),
    [
        ("", "#", MAX_FILE_MIB << 20),
        ("", "\n", MAX_LINES),
        ("AllowedIPs = ", "::1,", MAX_ALLOWED_IPS),
        ("[Interface]\nAddress = ", "fd00::1 ", 1_000_000),
    ],
)
def test_input_past_a_limit_is_refused_quickly(start, filler, count):
    started = time.process_time()
    assert "than the limit of" in refusal(CLEAN + start + filler * count)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("file_name", "name"),
    [
        ("/etc/wireguard/wg1.conf", "wg1"),
        ("C:\\VPN\\Büro Süd (1).CONF.txt", "buro-sud-1"),
        ("2024_hub.conf", "wg-2024-hub"),
        ("default.conf", "wg-default"),
        ("東京.conf", "wg0"),
        ("fourteen-chars-and-more.conf", "fourteen-chars"),
    ],
)
def test_a_tunnel_is_named_after_its_file(file_name, name):
    assert tunnel_name_for(file_name) == name


@seeded
@given(st.text())
def test_any_file_name_gives_a_valid_tunnel_name(file_name):
    name = tunnel_name_for(file_name)
    assert validate({"version": 1, "wireguard": [{"name": name}]}).wireguard[0].name == name


def test_the_warning_names_the_free_port_that_a_file_without_one_gets():
    assert convert(CLEAN, "wg1", 51822).tunnel["listen_port"] == 51821
    portless = convert(CLEAN.replace("ListenPort = 51821\n", ""), "wg1", 51822)
    assert portless.tunnel["listen_port"] == 51822
    assert [re.findall(r"518\d\d", warning) for warning in portless.warnings] == [["51822"]]
