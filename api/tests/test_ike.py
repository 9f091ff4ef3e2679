"""What charon is told, and what is made of its replies. The system tests run the real one."""

import os
from ipaddress import ip_address

import pytest

from lab.certificates import issue
from penstock.config.load import validate
from penstock.config.model import IpsecConnection
from penstock.config.prefixes.outside import Outside
from penstock.ipsec import tunnel as ike_tunnel
from penstock.ipsec.ike import algorithms, failures
from penstock.ipsec.ike.connection import Ends, connection, connection_name
from penstock.ipsec.ike.drift import InstalledSa, find_gaps, find_strays
from penstock.ipsec.ike.reports import Report, Reports
from penstock.ipsec.ike.rivals import Rivalry, rivalries
from penstock.ipsec.ike.sas import IkeSa, find_surplus, parse_sas
from penstock.ipsec.ike.session import CharonRefusedError
from penstock.ipsec.tunnel import IkeTunnel

OURS, THEIRS = ip_address("192.0.2.1"), ip_address("198.51.100.7")
ENTRY = {
    "name": "cloud",
    "remote": str(THEIRS),
    "psk": "a secret text",
    "local_subnets": ["10.1.0.0/24"],
    "remote_subnets": ["10.3.0.0/16"],
}


def entry(**fields):
    return IpsecConnection.model_validate(ENTRY | fields)


def settings(**fields):
    return connection("cloud_1", entry(**fields), 7, Ends((OURS,), THEIRS), rivalry=Rivalry())


def sa(number=1, *, age=0, spi="5", children=("all",), state="ESTABLISHED", **fields):
    """Through the bytes that vici gives."""
    child = {"uniqueid": b"1", "state": b"INSTALLED", "local-ts": [b"10.1.0.0/24"]}
    child["remote-ts"] = [b"10.3.0.0/16"]
    listed = {"uniqueid": number, "state": state, "established": age, "initiator-spi": spi}
    listed |= {"local-host": OURS, "remote-host": THEIRS}
    listed |= {name.replace("_", "-"): value for name, value in fields.items()}
    event = {name: str(value).encode() for name, value in listed.items()}
    event["child-sas"] = {f"{name}-1": child | {"name": name.encode()} for name in children}
    return parse_sas({"cloud_1": event})[0]


def refusal(error, *, by="we", **fields):
    fields = {"connection": "cloud_1", "has_expected_identity": True} | fields
    return Report(event=f"{by}_refused", address=str(THEIRS), error=error, **fields)


def test_proposals_keep_the_order_of_the_ciphers():
    tunnel = entry(ciphers=["aes256cbc", "aes128gcm", "aes256gcm"], groups=["ecp384"])
    assert algorithms.ike_proposals(tunnel) == [
        "aes256-sha256-sha384-sha512-ecp384",
        "aes128gcm16-aes256gcm16-prfsha256-prfsha384-prfsha512-ecp384",
    ]


@pytest.mark.parametrize(
    ("pfs", "more"), [("optional", ["aes128gcm16-esn-noesn"]), ("required", [])]
)
def test_pfs_is_preferred_or_required(pfs, more):
    tunnel = entry(ciphers=["aes128gcm"], groups=["ecp256"], pfs=pfs)
    assert algorithms.esp_proposals(tunnel) == ["aes128gcm16-ecp256-esn-noesn", *more]


def test_short_sequence_numbers_can_come_first():
    made = connection(
        "cloud_1", entry(), 7, Ends((OURS,), THEIRS), rivalry=Rivalry(), prefers_esn=False
    )
    assert {offer[-10:] for offer in made["children"]["all"]["esp_proposals"]} == {"-noesn-esn"}


def test_an_offer_is_put_in_words_and_its_weak_parts_are_known():
    offered = algorithms.offered_in(
        "IKE:3DES_CBC/AES_CBC_256/HMAC_SHA1_96/PRF_HMAC_SHA1/MODP_1024/MODP_2048,"
        " ESP:AES_GCM_8_128/AES_GCM_16_256/NULL/HMAC_SHA2_256_128/CURVE_25519/NO_EXT_SEQ"
    )
    weak = ["3DES", "SHA-1", "MODP-1024", "AES-128-GCM with a tag of 8 bytes", "NULL"]
    strong = ["AES-256-CBC", "MODP-2048", "AES-256-GCM", "SHA-256", "Curve25519"]
    assert [words for words in offered if algorithms.is_weak(words)] == weak
    assert [words for words in offered if not algorithms.is_weak(words)] == strong


def test_a_name_changes_with_what_must_be_negotiated_anew():
    def name(number=7, salt="salt", **fields):
        return connection_name(entry(**fields), number, salt)

    assert name() == name(mtu=1300, clamp_mss=False)
    others = [name(psk="another"), name(dpd_seconds=5), name(number=8), name(salt="other")]
    assert len({name(), *others}) == 5


def test_a_connection_holds_no_secret_and_its_children_know_the_tunnel():
    made = settings(rekey_seconds=5, rekey_megabytes=2)
    assert ENTRY["psk"] not in str(made)
    assert (made["local"]["id"], made["remote"]["id"]) == (str(OURS), str(THEIRS))
    child = made["children"]["all"]
    assert (child["if_id_in"], child["if_id_out"]) == (7, 7)
    assert (child["life_time"], child["rekey_bytes"]) == (35, 2_000_000)


def test_subnets_are_paired_within_a_family():
    local, remote = ["10.1.0.0/24", "fd00:1::/64"], ["10.3.0.0/24", "10.4.0.0/24", "fd00:3::/64"]
    children = settings(local_subnets=local, remote_subnets=remote, sa_per_subnet=True)["children"]
    pairs = [(*child["local_ts"], *child["remote_ts"]) for child in children.values()]
    assert pairs == [(local[0], remote[0]), (local[0], remote[1]), (local[1], remote[2])]


def test_a_certificate_must_come_from_the_tunnels_own_authority():
    authority = issue("Authority")
    own = issue("Gateway", authority, str(OURS))
    made = settings(psk=None, certificate=own.pem, private_key=own.key_pem, remote_ca=authority.pem)
    assert len(made["remote"]["cacerts"]) == len(made["local"]["certs"]) == 1
    assert "id" not in made["local"]


def test_tunnels_over_two_uplinks_are_known_to_share_identities():
    ids = {"local_id": "here", "remote_id": "there"}
    respelled = {"local_id": "@here", "remote_id": "fqdn:There"}
    tunnels = [entry(name="a", **ids), entry(name="b", remote="203.0.113.1", **respelled)]
    found = rivalries([*tunnels, entry(local_id="here", remote_id="keyid:there")])
    assert {name for name, each in found.items() if each.shares_identities} == {"a", "b"}


def test_ike_prefers_what_all_tunnels_with_the_same_remote_take():
    wide = entry(name="wide", ciphers=["aes128gcm", "aes256gcm"], groups=["ecp256", "ecp384"])
    narrow = entry(name="narrow", ciphers=["aes256gcm"], groups=["ecp521"])
    elsewhere = entry(remote="203.0.113.1", ciphers=["aes128gcm"])
    rivalry = rivalries([wide, narrow, elsewhere])["wide"]
    made = connection("wide_1", wide, 7, Ends((OURS,), THEIRS), rivalry=rivalry)
    assert made["proposals"] == [
        "aes256gcm16-prfsha256-prfsha384-prfsha512-ecp256-ecp384",
        *algorithms.ike_proposals(wide),
    ]
    assert made["children"]["all"]["esp_proposals"] == algorithms.esp_proposals(wide)


def with_children(*children):
    """Each is a state and a reqid. Child N receives under the SPI N, and sends under 100 + N."""
    listed = {
        str(n): {"name": "all", "uniqueid": n, "state": state, "reqid": reqid}
        | {"spi-in": f"{n:08x}", "spi-out": f"{100 + n:08x}"}
        for n, (state, reqid) in enumerate(children, 1)
    }
    return [IkeSa.model_validate(sa().model_dump(by_alias=True) | {"child-sas": listed})]


def in_dataplane(*spis, expired=()):
    return [
        InstalledSa(spi=spi, inbound=spi < 100, destination="", expired=spi in expired)
        for spi in spis
    ]


def test_an_old_child_sends_for_its_own_successor_only():
    def gaps(sas, installed):
        return [(gap.child.uniqueid, gap.direction) for gap in find_gaps(sas, installed)]

    rekeyed = with_children(("REKEYED", 1), ("INSTALLED", 1))
    assert gaps(rekeyed, in_dataplane(1, 101, 2)) == []
    assert gaps(rekeyed, in_dataplane(1, 101, 2, expired=[101])) == [(2, "outbound")]
    assert gaps(rekeyed, in_dataplane(1, 101)) == [(2, "inbound")]
    per_subnet = with_children(("INSTALLED", 1), ("INSTALLED", 2))
    assert gaps(per_subnet, in_dataplane(1, 101, 2)) == [(2, "outbound")]


def test_a_deleted_child_that_still_receives_is_no_stray():
    sas = with_children(("DELETED", 1), ("INSTALLED", 1))
    assert find_strays(sas, in_dataplane(1, 2, 102, 103)) == in_dataplane(103)


def test_of_two_initiations_the_later_stays():
    old, new = sa(1, age=100, spi="9"), sa(2, age=3, spi="1")
    assert find_surplus([old], None).sas == []
    assert find_surplus([new, old], None) == ([old], 0)
    childless = sa(3, age=3, children=())
    assert find_surplus([old, childless], 3).sas == [childless]


def test_ends_that_differ_on_the_later_initiation_do_not_delete_both():
    sas = [sa(1, spi="1"), sa(2, spi="9")]
    here, there = find_surplus(sas, 1), find_surplus(sas, 2)
    assert here.sas != there.sas and 0 < here.wait_seconds < there.wait_seconds - 5


@pytest.mark.parametrize(
    ("report", "reason", "words"),
    [
        (Report(event="no_reply", address="198.51.100.7"), "no_reply", "198.51.100.7"),
        (
            refusal("NO_PROPOSAL_CHOSEN", proposals="ESP:AES_CBC_128/HMAC_MD5_96"),
            "no_common_proposal",
            "offers AES-128-CBC, MD5. Refused as too weak: MD5.",
        ),
        (refusal("NO_PROPOSAL_CHOSEN", by="they"), "no_common_proposal", "aes128gcm"),
        (refusal("AUTHENTICATION_FAILED"), "wrong_key", "another pre-shared key"),
        (refusal("AUTHENTICATION_FAILED", by="they"), "wrong_key", "or our identity"),
        (
            refusal("AUTHENTICATION_FAILED", has_expected_identity=False, their_id="other"),
            "wrong_identity",
            "calls itself 'other' (an FQDN). This tunnel expects '198.51.100.7' (an IP address)",
        ),
        (
            refusal("TS_UNACCEPTABLE", their_selectors="10.9.0.0/24"),
            "subnets_differ",
            "10.9.0.0/24",
        ),
        (refusal("NO_ADDITIONAL_SAS", by="they"), "refused", "NO_ADDITIONAL_SAS"),
    ],
)
def test_a_failure_is_put_in_words(report, reason, words):
    failure = failures.explain(report, entry())
    assert failure.reason == reason and words in failure.advice


def test_subnets_that_were_not_agreed_are_named():
    children = sa().children
    assert failures.of_subnets_left_out(entry(), children) is None
    wider = entry(remote_subnets=["10.0.0.0/8", "172.16.0.0/12"])
    assert "agreed to 172.16.0.0/12:" in failures.of_subnets_left_out(wider, children)


def test_reports_come_whole_and_nonsense_is_passed_over(tmp_path):
    reports = Reports(tmp_path / "fifo")
    line = refusal("TS_UNACCEPTABLE").model_dump_json().encode()
    os.write(reports.descriptor, b'\xff\n{"event": "new"}\n' + line[:20])
    assert reports.read() == reports.read() == []
    os.write(reports.descriptor, line[20:] + b"\n")
    assert reports.read() == [refusal("TS_UNACCEPTABLE")]
    reports.close()


class Charon:
    """Notes what a tunnel asks of it."""

    def __init__(self):
        self.loaded, self.deleted = [], []

    def load_secret(self, name, _entry):
        return name

    def load(self, _name, settings):
        self.loaded.append(settings)

    def look_at(self, tunnel, *sas, local=OURS):
        tunnel.look(self, list(sas), {str(local)})
        return tunnel.to_initiate

    def delete(self, sa, *, at_once):
        self.deleted.append(sa.uniqueid)

    def initiate(self, _name, _child):
        pass


@pytest.fixture
def charon():
    return Charon()


@pytest.fixture
def loaded(data, charon):
    def load(tunnel=None, **fields):
        tunnel, document = tunnel or IkeTunnel(entry(**fields), 7, "cloud_1"), validate(data)
        tunnel.load(charon, Outside(document), Rivalry())
        return tunnel

    return load


def test_a_tunnel_is_loaded_again_only_when_its_addresses_change(data, charon, loaded):
    tunnel = loaded(loaded())
    data["ports"][1]["addresses"] = ["192.0.2.9/24"]
    loaded(tunnel)
    assert [each["local_addrs"] for each in charon.loaded] == [["192.0.2.1"], ["192.0.2.9"]]
    assert charon.look_at(tunnel, sa(), local=ip_address("192.0.2.9")) == ["all"]
    assert charon.deleted == [1]


def test_an_initiation_gives_way_when_a_new_route_has_another_source(data, charon, loaded):
    tunnel = loaded()
    data["ports"][1]["addresses"].insert(0, "192.0.2.9/24")
    loaded(tunnel)
    assert charon.look_at(tunnel, sa(state="CONNECTING", initiator="yes")) == ["all"]
    assert charon.deleted == [1]


def test_what_keeps_a_tunnel_from_initiating_is_told(data, charon, loaded):
    named = loaded(remote="vpn.example.net")
    named.name_failure = "it is unknown"
    assert loaded(named).why_down.reason == "name_not_resolved"
    assert loaded(initiate=False).why_down.reason == "waiting"
    data["routes"] = []
    tunnel = loaded()
    assert tunnel.why_down.reason == "no_route" and charon.look_at(tunnel) == []


def test_settings_that_charon_refuses_fail_one_tunnel(charon, loaded):
    def refuse(*_):
        raise CharonRefusedError("invalid value for: id.")

    charon.load = refuse
    assert "invalid value for: id." in loaded().why_down.advice


def test_initiations_go_on_without_end_and_never_overlap(charon, loaded, monkeypatch):
    tunnel, called_at = loaded(), []
    for second in range(1, 1000):
        monkeypatch.setattr(ike_tunnel.time, "monotonic", lambda second=second: second)
        if tunnel.look_at <= second and charon.look_at(tunnel):
            tunnel.initiate(charon)
            called_at.append(second)
    assert 99 < len(called_at) < 200 and called_at[-1] > 985
    monkeypatch.setattr(ike_tunnel.time, "monotonic", lambda: 2000)
    assert charon.look_at(tunnel, sa(state="CONNECTING", initiator="yes", children=())) == []


def test_what_we_saw_counts_for_more_than_what_the_far_end_says(charon, loaded):
    tunnel = loaded()
    tunnel.hear(refusal("AUTHENTICATION_FAILED", has_expected_identity=False))
    tunnel.hear(refusal("AUTHENTICATION_FAILED", by="they"))
    assert tunnel.why_down.reason == "wrong_identity"
    assert charon.look_at(tunnel, sa()) == [] and tunnel.is_up
    assert tunnel.why_down.reason == "connecting"
