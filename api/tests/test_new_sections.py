"""A section that is added to the model, and to no list, is secret, compared and for admins."""

import copy
import json
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, SecretStr, create_model
from test_revisions import commit

from penstock.config import load
from penstock.config.marks import Entries, Operators
from penstock.config.model import Document, Section
from penstock.config.problems import ConfigError
from penstock.config.shape import DOCUMENT, shape_of
from penstock.config.values import Address, Name, Number, PortAddress, Secret
from penstock.errors import ForbiddenError
from penstock.revisions.configuration import build, with_secrets
from penstock.revisions.difference import compare, describe
from penstock.revisions.edits import Edit, apply_edit
from penstock.revisions.keeping import as_given, exactly, keep_secrets
from penstock.revisions.roles import needs_admin, require_role
from penstock.revisions.store import EMPTY


class Neighbor(Section):
    name: Operators[Name]
    address: Operators[Address]
    password: Operators[Secret | None] = None
    bfd: bool = False


class Bgp(Section):
    asn: Number
    neighbors: Annotated[Operators[list[Neighbor]], Entries("neighbor", "neighbour")] = Field(
        default=[]
    )


class Node(Section):
    name: Name
    addresses: dict[str, list[PortAddress]] = Field(default={})
    keys: dict[str, list[Secret]] | None = None


class Cluster(Section):
    secret: Secret
    nodes: list[Node] = Field(default=[])


class Extended(Document):
    bgp: Operators[Bgp | None] = None
    cluster: Cluster | None = None
    probes: list[Node] = Field(default=[])
    motto: str = ""


@pytest.fixture
def first(store, data, monkeypatch):
    for name, shape in shape_of(Extended).fields.items():
        if name not in DOCUMENT.fields:
            monkeypatch.setitem(DOCUMENT.fields, name, shape)
    monkeypatch.setattr(load, "Document", Extended)
    neighbors = [{"name": "aws", "address": "10.1.0.9", "password": "hush 1"}]
    node = {"name": "a", "addresses": {"lan": ["10.1.0.11/24"]}, "keys": {"lan": ["hush 3"]}}
    data["bgp"] = {"asn": 65000, "neighbors": neighbors}
    data["cluster"] = {"secret": "hush 2", "nodes": [node]}
    data["probes"] = [{"name": "p", "keys": {"wan": ["hush 4"]}}]
    return commit(store, data)


def edited(store, old, action, path, value=None):
    edit = Edit(action=action, path=path.split("/") if path else [], value=value)
    return build(apply_edit(old.public, edit)[0], store.vault, old)


def test_its_secrets_are_hidden_however_deep_and_come_back(store, first):
    plan = describe(compare(EMPTY, first.public))
    assert {"bgp", "neighbor", "cluster", "probe"} <= {change.kind for change in plan.changes}
    assert "hush" not in json.dumps([first.public, store.document(1)]) + plan.model_dump_json()
    again = build(store.document(1), store.vault, EMPTY)
    assert json.dumps(with_secrets(again.document)).count("hush") == 4
    stolen = {"password": first.public["cluster"]["secret"]}
    with pytest.raises(ConfigError, match=r"neighbors\[0\].password: refers to no secret"):
        edited(store, first, "merge", "bgp/neighbors/aws", stolen)


def test_its_secrets_are_kept_until_they_are_removed(store, first, data):
    bare = copy.deepcopy(data)
    del bare["cluster"]["secret"], bare["cluster"]["nodes"][0]["keys"]
    del bare["bgp"]["neighbors"][0]["password"], bare["probes"][0]["keys"]
    assert build(bare, store.vault, first).document == first.document
    assert keep_secrets(as_given(first.public, bare), first.public) == first.public
    without = edited(store, first, "merge", "bgp/neighbors/aws", {"password": None})
    assert without.document.bgp.neighbors[0].password is None
    assert build(exactly(without.public), store.vault, first).document == without.document


@pytest.mark.parametrize(
    ("action", "path", "value", "summary", "refusal"),
    [
        ("merge", "", {"motto": "new"}, "Changed the motto settings", "the motto settings"),
        ("merge", "", {"cluster": None}, "Changed the cluster settings", "the cluster settings"),
        ("merge", "cluster", {"secret": "new"}, "Changed the cluster settings", "the cluster"),
        ("delete", "probes/p", None, "Removed probe 'p'", "probes"),
        ("merge", "bgp", {"asn": 1}, "Changed the bgp settings", "`asn`"),
        ("merge", "bgp/neighbors/aws", {"bfd": True}, "Changed neighbour 'aws'", "`bfd`"),
        ("merge", "bgp/neighbors/aws", {"address": "10.1.0.8"}, "Changed neighbour 'aws'", None),
        ("delete", "bgp/neighbors/aws", None, "Removed neighbour 'aws'", None),
        ("merge", "ports/lan", {"vlan": 20}, "Changed port 'lan'", "ports"),
        ("merge", "wireguard/wg0", {"mtu": 1300}, "Changed tunnel 'wg0'", None),
    ],
)
def test_it_is_in_the_plan_and_for_admins_unless_marked(
    store, first, action, path, value, summary, refusal
):
    steps = compare(first.public, edited(store, first, action, path, value).public)
    assert describe(steps).summary == summary
    assert needs_admin(steps) == bool(refusal)
    require_role(steps, is_admin=True)
    if refusal:
        with pytest.raises(ForbiddenError, match=f"Only an admin may change {refusal}"):
            require_role(steps, is_admin=False)


class Foreign(BaseModel):
    key: Secret


@pytest.mark.parametrize(
    "field",
    [
        *((kind, ...) for kind in (Any, dict, SecretStr, Foreign, tuple[Secret, ...])),
        *((kind, ...) for kind in (Secret | int, Node | Cluster, dict[Secret, int])),
        (Secret, Field(alias="other")),
    ],
)
def test_a_type_that_could_hide_a_secret_is_refused(field):
    with pytest.raises(TypeError, match="odd: cannot tell what is secret"):
        shape_of(create_model("Odd", __base__=Section, odd=field))


def test_a_bond_is_for_admins_and_takes_its_ports_to_a_new_name(store, data):
    data["bonds"] = [{"name": "uplink", "members": ["pci:0000:3b:00.0", "pci:0000:5e:00.0"]}]
    data["ports"][0] |= {"device": "bond:uplink", "vlan": 20}
    first = commit(store, data)
    assert needs_admin(compare(first.public, first.public | {"bonds": []}))
    renamed = edited(store, first, "merge", "bonds/uplink", {"name": "trunk"})
    assert [str(port.device) for port in renamed.document.ports] == ["bond:trunk", "linux:eth2"]
    assert str(compare(first.public, renamed.public)[0].as_task()) == (
        "rename bond 'uplink' to 'trunk'"
    )
    backup = with_secrets(first.document)
    assert build(exactly(backup), store.vault, renamed).document == first.document
