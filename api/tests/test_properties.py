"""The difference between documents, and wg-quick's files, against simple models."""

import base64
import copy
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_revisions import shuffle_a_little

from penstock.config.load import validate
from penstock.revisions import difference
from penstock.revisions.configuration import build, with_secrets
from penstock.revisions.store import EMPTY
from penstock.wgquick.convert import convert
from penstock.wgquick.export import far_side_file


def flattened(document):
    """Every tunnel and peer, by where it is, with its own fields."""
    found = {}
    for tunnel in document["wireguard"]:
        found["tunnel", None, tunnel["name"]] = {k: v for k, v in tunnel.items() if k != "peers"}
        found |= {("peer", tunnel["name"], peer["name"]): dict(peer) for peer in tunnel["peers"]}
    return found


@pytest.mark.parametrize("seed", range(5))
def test_a_difference_leads_from_the_old_document_to_the_new(store, data, seed):
    chance, old = random.Random(seed), build(data, store.vault, EMPTY)
    for counter in range(1, 200, 4):
        data = copy.deepcopy(with_secrets(old.document))
        for step in range(chance.randrange(4)):
            shuffle_a_little(data, chance, counter + step)
        new = build(data, store.vault, old)
        steps, model = difference.compare(old.public, new.public), flattened(old.public)
        for step in (step for step in steps if step.action != "reorder"):
            place = step.kind, step.tunnel, step.name
            was = step.kind, step.tunnel, step.renamed_from or step.name
            assert (was in model) == (step.action != "add") and step.fields
            entry = model.pop(was, {})
            if step.kind == "tunnel" and step.renamed_from:  # its peers go with it
                for kind, tunnel, name in [key for key in model if key[1] == step.renamed_from]:
                    model[kind, step.name, name] = model.pop((kind, tunnel, name))
            for field in step.fields:
                assert entry.pop(field, None) == step.before.get(field) != step.after.get(field)
            if step.action != "remove":
                model[place] = entry | {f: step.after[f] for f in step.fields if f in step.after}
        assert model == flattened(new.public)
        assert bool(steps) == (old.public != new.public)
        old = new


def keys(use):
    made = st.integers().map(lambda n: random.Random(f"{use} {n}").randbytes(32))
    return made.map(lambda key: base64.b64encode(key).decode())


ports = st.integers(1, 65535)
own_addresses = st.builds("10.99.{}.2/{}".format, st.integers(0, 255), st.integers(24, 32))
prefixes = st.builds("172.{}.0.0/16".format, st.integers(16, 31)) | st.builds(
    "fd00:{:x}::/32".format, st.integers(1, 0xFFFF)
)
hosts = st.sampled_from(["192.0.2.1", "[2001:db8::1]", "vpn.example.net"])
files = st.fixed_dictionaries(
    {
        "private_key": keys("own"),
        "addresses": st.lists(own_addresses, max_size=1),
        "gateway_public_key": keys("far"),
        "preshared_key": st.none() | keys("shared"),
        "endpoint": st.builds("{}:{}".format, hosts, ports),
        "allowed_ips": st.lists(prefixes, max_size=6, unique=True),
        "persistent_keepalive": st.integers(0, 65535),
        "listen_port": ports.filter(lambda port: port not in (500, 4500)),
        "mtu": st.integers(1280, 1420),
        "title": st.text(),
    }
)


def retyped(text, chance):
    """As a person might: in any case, with any spacing, comments and line ends."""
    lines = []
    for line in text.split("\n"):
        name, is_setting, value = line.partition(" = ")
        if is_setting and not line.startswith("#"):
            name = chance.choice([name, name.lower(), name.upper()])
            gap, after = chance.choice(["", " ", "\t"]), chance.choice(["", "  ", " # why"])
            lines.append(f"{gap}{name}{gap}={gap}{value.replace(', ', f',{gap}')}{after}")
        else:
            lines.append(line)
    return chance.choice(["\n", "\r\n", "\n\n"]).join(lines)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(files, st.randoms(use_true_random=False))
def test_an_exported_file_is_imported_as_what_it_was_made_from(fields, chance):
    entry = convert(retyped(far_side_file(**fields), chance), "wg0").tunnel
    (tunnel,) = with_secrets(validate({"version": 1, "wireguard": [entry]}))["wireguard"]
    (peer,) = tunnel["peers"]
    found = tunnel | peer | {"gateway_public_key": peer["public_key"], "title": fields["title"]}
    assert {name: found.get(name) for name in fields} == fields
