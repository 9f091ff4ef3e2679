"""Bad and unusual input, as it reaches the agent."""

import base64
import json

import pytest
import yaml
from api_checks import new_key, peer_named, problem

from lab.api import peers_path
from penstock.app.body import LARGE_BODY

pytestmark = pytest.mark.only_in("single")

NAMES = [
    *('O\'Brien "HQ"', "a/b", "a/../b", "/", "trailing/", "100%", "%2F", "a?b#c&d=e+f", "back\\"),
    *("東京支社", "مكتب", "👩‍💻", "e\u0301", "a\u2028b", "<b>{name}</b>", "1:2", "null", "𝕏" * 128),
]


@pytest.fixture
def api(gateway):
    return gateway.api


@pytest.fixture
def peers(site):
    return peers_path(site.tunnel.name)


def test_names_are_kept_as_text(site, api):
    tunnel = site.bench.tunnel_name()
    api.call("POST", "wireguard", {"name": tunnel, "listen_port": 51999})
    for name in NAMES:
        assert api.call("POST", peers_path(tunnel), peer_named(name))["name"] == name
    listed, following = [], f"{peers_path(tunnel)}?limit=1"
    while following:
        page = api.get(following)
        listed, following = listed + [peer["name"] for peer in page["items"]], page["next"]
    assert listed == NAMES
    metrics = api.request("GET", "/metrics").text
    for name in NAMES:
        path = peers_path(tunnel, name)
        assert f"peer={json.dumps(name, ensure_ascii=False)}}}" in metrics
        assert name in [peer["name"] for peer in api.get(peers_path(tunnel), search=name)["items"]]
        api.call("PATCH", path, {"persistent_keepalive": 9})
        assert (api.get(path)["name"], api.get(path)["persistent_keepalive"]) == (name, 9)
        file = api.call("POST", f"wireguard/{tunnel}/export", {"name": name})["file"]
        assert file.splitlines()[1] == "[Interface]"
        api.call("DELETE", path)
        problem(api.request("GET", path), 404)
    api.call("DELETE", f"wireguard/{tunnel}")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a\nb", "line break"),
        ("a\0b", "control character"),
        ("a\ud800", "half of a character"),
        ("..", "only dots"),
        (" ", "1 to 128"),
        ("x" * 129, "1 to 128"),
        (7, "must be text"),
    ],
    ids=ascii,
)
def test_other_names_are_refused_clearly(api, peers, name, cause):
    for path, body in (
        (peers, peer_named(name)),
        (peers.replace("peers", "export/new-peer"), {"name": name, "allowed_ips": []}),
        ("tokens/export", {"name": name, "role": "viewer"}),
    ):
        (error,) = problem(api.request("POST", path, content=json.dumps(body)), 422)["errors"]
        assert (error["field"], error["pointer"]) == ("name", "#/name")
        assert cause in error["detail"]


def test_half_a_character_is_refused_in_any_field(api, peers):
    half = "\ud800"
    psk = {"version": 1, "ipsec": [{"name": "a", "remote": "192.0.2.9", "psk": half}]}
    problem(api.request("PUT", "config", content=json.dumps(psk)), 422)
    for field in ("public_key", "preshared_key", "endpoint", "allowed_ips", "enabled", half):
        body = json.dumps(peer_named("half") | {field: half})
        problem(api.request("POST", peers, content=body), 422)


def test_a_duplicate_names_both(api, peers):
    first = peer_named("SanFranciscoBranchOffice1", allowed_ips=["10.60.0.0/16"])
    api.call("POST", peers, first)
    api.call("POST", peers, peer_named("nested", allowed_ips=["10.60.1.0/24"]))
    for field in ("public_key", "allowed_ips"):
        second = peer_named("second") | {field: first[field]}
        refusal = problem(api.request("POST", peers, second), 409)
        assert refusal["errors"][0]["field"].startswith(field)
        assert "'second'" in refusal["detail"]
        assert repr(first["name"]) in refusal["detail"]
    earlier = f"{peers}/{first['name']}"
    edit = problem(api.request("PATCH", earlier, {"allowed_ips": ["10.60.1.9/24"]}), 409)
    assert "'nested'" in edit["detail"]
    assert repr(first["name"]) in edit["detail"]
    again = problem(api.request("POST", peers, peer_named("nested")), 409)
    assert "'nested' is already the name of another peer" in again["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "nothing", None, 404, "no such route"),
        ("GET", "wireguard/nothing/peers", None, 404, "no tunnel 'nothing'"),
        ("GET", "revisions/99999", None, 404, "the latest is"),
        ("DELETE", "config", None, 405, "does not take that method"),
        ("GET", "{peers}?limit=0", None, 422, "limit: must be at least 1"),
        ("GET", "{peers}?limit=few", None, 422, "limit: must be a whole number"),
        ("GET", "{peers}?cursor=x", None, 422, "cursor: is not as the gateway gave it"),
        ("DELETE", "{peers}/peer 2?dry_run=maybe", None, 422, "dry_run: must be true or false"),
        ("DELETE", "{peers}/peer 2?dry-run=true", None, 422, "it takes dry_run, confirm_within"),
        ("POST", "{peers}", None, 422, "The body must be a JSON object"),
        ("POST", "{peers}", [], 422, "The body must be a group of fields"),
        ("POST", "{peers}", {"name": "a"}, 422, "public_key: is required"),
        ("PATCH", "{peers}/peer 2", {"alowed_ips": []}, 422, "did you mean `allowed_ips`?"),
        ("PATCH", "{peers}/peer 2", {"allowed_ips": ["::/0", "x"]}, 422, "allowed_ips[1]: 'x'"),
        ("PUT", "routes", [{"to": "::/0"}], 422, "[0].via: is required"),
        ("PATCH", "{peers}/peer 2", {"allowed_ips": [0] * 250_001}, 422, "limit is 250,000"),
        ("POST", "tokens/export", {"name": "a", "role": "boss"}, 422, "'operator' or 'admin'"),
        ("POST", "users", {"name": "a", "role": "admin", "password": "x"}, 422, "at least 12"),
        ("POST", "users", {"name": "x" * 200_000}, 413, "limit of 131,072 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_says_what_to_do(api, peers, method, path, body, status, words):
    response = api.request(method, path.format(peers=peers), body)
    assert words in problem(response, status)["detail"]


@pytest.mark.parametrize(
    "content_type", [None, "application/json", "application/x-www-form-urlencoded", "text/yaml"]
)
def test_the_content_type_does_not_matter(api, content_type):
    document, headers = api.get("config"), {"Content-Type": content_type} if content_type else {}
    as_json, as_yaml = json.dumps(document), yaml.safe_dump(document)
    for body in (as_json, as_json.encode("utf-8-sig"), as_json.encode("utf-16"), as_yaml):
        outcome = api.call("PUT", "config", content=body, headers=headers)
        assert outcome["plan"]["summary"] == "No change"


def test_an_error_in_yaml_has_its_line(api, peers):
    body = f"name: a\npublic_key: {new_key()}\nendpoint: nowhere\n"
    (error,) = problem(api.request("POST", peers, content=body), 422)["errors"]
    assert (error["field"], error["line"]) == ("endpoint", 3)


def test_the_limits_leave_room_for_the_most_peers(site, api):
    def key(number):
        return base64.b64encode(number.to_bytes(32, "big")).decode()

    def prefixes(n):
        return [f"fd77:1111:2222:3333:4444:5555:{n:x}:{i}/128" for i in range(3 + (n <= 55_000))]

    document = api.get("config")
    document["wireguard"][0]["peers"] = crowd = [
        {"name": f"{n:064}", "public_key": key(n), "allowed_ips": prefixes(n)}
        | {"preshared_key": key(n), "endpoint": "192.0.2.99:51820", "persistent_keepalive": 25}
        for n in range(1, 65_001)
    ]
    assert sum(len(peer["allowed_ips"]) for peer in crowd) == 250_000
    body = json.dumps(document, indent=2)
    assert len(body) < LARGE_BODY
    plan = api.call("PUT", "config?dry_run=true", content=body, timeout=300)["plan"]
    assert "Added 65,000 peers" in plan["summary"]
    document["wireguard"][0]["peers"] = [{}] * 65_001
    assert "the limit is 65,000" in problem(api.request("PUT", "config", document), 422)["detail"]
