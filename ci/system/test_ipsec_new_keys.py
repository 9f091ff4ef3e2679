"""Replacing what a tunnel authenticates with ends its SAs at once, and no other tunnel's."""

import signal

import pytest
from ipsec_checks import carries, charon_pids, come_up, spis

from lab.addresses import GATEWAY_WAN
from lab.certificates import issue
from lab.ipsec import gateways_charon
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("pipeline")


def replacements(site, far):
    """Tunnels that only respond, each with the change that is to end it."""
    authority, made = issue("Authority"), []
    for fields in (
        {"psk": "another key, of a good length"},
        {"local_id": "new.example.net"},
        {"remote_id": "new.example.org"},
    ):
        made.append((site.add_stock_ipsec(far, initiate=False), fields))
    for field in ("certificate", "private_key", "remote_ca"):
        connection = site.add_stock_ipsec(far, initiate=False)
        old = issue(connection.name, authority, GATEWAY_WAN[4])
        connection.use_certificates(old, issue("Far", authority, connection.address), authority)
        keeps_key = old if field == "certificate" else None
        new = issue(connection.name, authority, GATEWAY_WAN[4], renews=keeps_key)
        fields = {"certificate": new.pem, "private_key": new.key_pem}
        made.append(
            (connection, {field: issue("Authority").pem} if field == "remote_ca" else fields)
        )
    return made


@pytest.mark.parametrize("agent", ["running", "down", "killed_halfway"])
def test_only_a_replaced_key_ends_its_sas(new_site, agent):
    site, gateway, far = new_site, new_site.gateway, new_site.add_strongswan()
    kept, changes = site.add_stock_ipsec(far, initiate=False), replacements(site, far)
    site.start()
    for connection in (kept, *(c for c, _ in changes)):
        come_up(site, connection)
    before = spis(kept), charon_pids(site), gateway.dataplane_pid()

    if agent == "running":
        for connection, fields in (*changes, (kept, {"psk": kept.tunnel.psk})):
            gateway.api.call("PATCH", f"ipsec/{connection.name}", fields)
    else:
        gateway.process.stop(signal.SIGKILL)
        for connection, fields in changes:
            connection.tunnel.settings |= fields
        if agent == "killed_halfway":
            with gateways_charon(gateway.state_dir) as ike:
                for name in ike.connections():
                    if not name.startswith(f"{kept.name}_"):
                        ike.unload(name)
        gateway.start()

    for connection, fields in changes:
        assert connection.tunnel.installed_sas(gateway.state_dir) == [], fields.keys()
        wait_for(lambda c=connection: not c.ike_sas(), "the far end to be told")
        is_refused = "AUTHENTICATION_FAILED" in connection.initiate(check=False)
        assert is_refused == ("certificate" not in fields), fields.keys()
    assert (spis(kept), charon_pids(site), gateway.dataplane_pid()) == before
    assert carries(site, kept)
