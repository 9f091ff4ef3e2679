"""Captures and drop samples follow a tunnel, and not its name."""

import pytest
from test_capture import capturing
from test_drop_samples import expect_sample

from lab.addresses import HOST
from lab.traffic import ping, reach
from penstock.host.renaming import can_rename_while_up

pytestmark = pytest.mark.only_in("pipeline")


@pytest.mark.skipif(not can_rename_while_up(), reason="needs Linux 6.2")
def test_a_tunnel_is_renamed_deleted_and_added_again(new_site, tmp_path):
    site, gateway = new_site, new_site.gateway
    far, silent = site.add_stock_peer(), site.add_peer()
    site.start()
    old, new, peer = site.tunnel.name, site.bench.tunnel_name(), silent.document()["name"]
    document = gateway.api.get("config")
    reach(site.host, far.host[4])
    with site.host.udp(HOST[4]) as sender:
        sender.sendto(b"nobody", (silent.host[4], 53))
    expect_sample(gateway, "no_endpoint", tunnel=old, peer=peer)

    options = {"interfaces": [old], "filter": "icmp and greater 900", "snap_length": 1500}
    with capturing(gateway, tmp_path, **options) as taken:
        gateway.api.call("PATCH", f"wireguard/{old}", {"name": new})
        assert ping(site.host, far.host[4], "-s", 1000)
        expect_sample(gateway, "no_endpoint", tunnel=new, peer=peer)

        gateway.api.call("PUT", "config", document | {"wireguard": []})
        gateway.api.call("PUT", "config", document)
        reach(site.host, far.host[4])
        assert ping(site.host, far.host[4], "-s", 1100)
        expect_sample(gateway, "no_endpoint", destination_port=53, tunnel=None, peer=None)
    assert [(name, len(packet)) for name, _, packet in taken.packets] == [(old, 1028)] * 2
