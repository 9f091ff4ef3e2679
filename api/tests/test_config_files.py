"""Files as people save and type them."""

import json

import pytest

from penstock.config.load import MAX_FILE_MIB, load_file, load_text
from penstock.config.problems import ConfigError
from penstock.config.reading.syntax import parse
from penstock.errors import PenstockError


def refusal(text):
    with pytest.raises(ConfigError) as caught:
        load_text(text)
    return str(caught.value)


def first_peer(text):
    return load_text(text).wireguard[0].peers[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \t\n\t\n\t# note\n"])
def test_encoding_and_line_ends_change_nothing(text, tmp_path, encoding, newline):
    text = text.replace("branch", "Zürich 東京")
    (tmp_path / "c").write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_file(tmp_path / "c") == load_text(text)


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_means_the_same(text, data, peer, indent):
    peer["name"] = "ship \N{ROCKET}"
    expected = load_text(text.replace("branch", peer["name"]))
    assert load_text(json.dumps(data, indent=indent)) == expected


@pytest.mark.parametrize("name", ["no", "007", "1e3", "0x1F", "12:30", "2024-01-02", "1.10", "="])
def test_a_name_is_the_text_typed(text, name):
    assert first_peer(text.replace("branch", name)).name == name


def test_a_number_is_decimal(text):
    assert first_peer(text.replace(": 25", ": 025")).persistent_keepalive == 25


def test_ipv6_needs_no_quotes(text):
    text = text.replace("[10.2.0.0/16]", "[::/0, 2001:0:0:0:0:0:0:1,::2]")
    peer = first_peer(text.replace("vpn.example.net", "[2001:db8::2]"))
    assert [str(prefix) for prefix in peer.allowed_ips] == ["::/0", "2001::1/128", "::2/128"]
    assert str(peer.endpoint) == "[2001:db8::2]:51820"


def test_text_that_looks_like_ipv6_is_kept(text):
    assert first_peer(text.replace("branch", '"all, ::/0 too"')).name == "all, ::/0 too"


@pytest.mark.parametrize("prefix", ["10.2.0.0/16", "::/0"])
def test_a_block_of_text_keeps_its_lines(text, prefix):
    text = text.replace("10.2.0.0/16", prefix) + "note: |\n  one\n  # two\n  three\n"
    assert parse(text)["note"] == "one\n# two\nthree\n"


def test_an_empty_section_is_one_left_out(text):
    assert load_text(text[: text.index("      - name: branch")]).wireguard[0].peers == []


def test_anchors_and_merges(text):
    text = text.replace("- name: branch", "- &usual\n        name: branch")
    text += f"      - {{<<: *usual, name: b, public_key: {'B' * 42}A=, allowed_ips: []}}\n"
    second = load_text(text).wireguard[0].peers[1]
    assert (second.name, second.persistent_keepalive, second.allowed_ips) == ("b", 25, [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    zone: inside", "\tzone: inside", "line 6: is indented with a tab"),
        ("    zone: inside", "    name: x", "line 6: 'name' is given twice, first on line 5"),
        ("zone: inside", "zone: dmz", "line 6: ports[0].zone: must be 'inside', 'outside' or"),
        ("    zone: inside\n", "", "line 5: ports[0].zone: is required"),
        ("listen_port", "ListenPort", "line 18: wireguard[0].ListenPort: is not a known field"),
        ("allowed_ips", "allowed-ips", "did you mean `allowed_ips`?"),
        ("routes:", "---\nroutes:", "line 14: starts a second document"),
        ("branch", "!!python/name:os.system", "line 21: YAML tags are not supported"),
        ("branch", "{{ site }}", "line 21: a field's name must be text"),
        ("branch", "a\0b", "line 21: holds a control character"),
        ("[192.0.2.1/24]", "[192.0.2.1/24", "from line 12"),
        ("  mode", "\xa0\xa0mode", "no-break spaces"),
        ("version: 1", "version:\xa01", "line 1: holds a no-break space"),
        ("zone: inside", "zone:inside", "line 6: needs a space after the colon"),
        ("version: 1", "```yaml\nversion: 1", "line 1: is a Markdown fence"),
        ("version: 1", "// Main site\nversion: 1", "line 1: is not a comment here"),
        ("version: 1", "[Interface]", "is a wg-quick file"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, old, new, message):
    assert message in refusal(text.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "is empty"),
        ("- a\n", "must be a group of fields"),
        ('{"version": 1,\n"version": 1}', "line 2: 'version' is given twice"),
        ('{"version": 1\n"ports": []}', "line 2: is not valid JSON"),
        ('// Main site\n{\n"version": 1}', "line 1: is not a comment here"),
        ("; Main site\n\n# format\nversion: 1", "line 1: is not a comment here"),
        ("a: &a [*a]", "refers to no anchor"),
    ],
)
def test_what_is_no_document(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize("start", ["", '{"a": '])
def test_deep_nesting(start):
    assert "nested more than" in refusal(start + "[" * 200_000)


def test_alias_bomb():
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]" for n in range(12)]
    assert "with aliases expanded" in refusal("\n".join(["a0: &a0 x", *levels]))


def test_files_that_cannot_be_read(text, tmp_path):
    path = tmp_path / "c.yaml"
    with pytest.raises(PenstockError, match=r"c\.yaml: No such file"):
        load_file(path)
    path.write_bytes(text.replace("branch", "Zürich").encode("latin-1"))
    with pytest.raises(ConfigError, match="line 21: is not UTF-8"):
        load_file(path)
    with path.open("wb") as file:
        file.truncate((MAX_FILE_MIB << 20) + 1)
    with pytest.raises(ConfigError, match="larger than the limit of 32 MiB"):
        load_file(path)


@pytest.mark.parametrize(
    "line",
    [
        "private_key: KEYx",
        "private_key:KEY",
        "private_key: 'KEY",
        "private_key: [KEY]",
        "private_key: *KEY",
        "private_key: !KEY",
        "privatekey: KEY",
        "KEY: 1",
        "KEY: 1\n    KEY: 2",
        "mtu: KEY",
        "peers: [{name: a, public_key:KEY}]",
        "peers: [{name: a, endpoint: KEY, allowed_ips: [KEY]}]",
    ],
)
def test_no_message_holds_a_secret(tunnel, line):
    key = tunnel["private_key"]
    message = refusal("version: 1\nwireguard:\n  - name: wg0\n    " + line.replace("KEY", key))
    assert not any(key[start : start + 8] in message for start in range(36))
