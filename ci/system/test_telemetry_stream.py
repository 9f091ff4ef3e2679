"""The stream behind the live pages."""

import json

import pytest
from api_checks import client

from lab.addresses import GATEWAY_LAN
from lab.traffic import reach
from lab.wait import wait_for


def events(response):
    lines = (line for line in response.iter_lines() if line.startswith(("event: ", "data: ")))
    for name in lines:
        yield name.removeprefix("event: "), json.loads(next(lines).removeprefix("data: "))


@pytest.mark.only_in("single", "pipeline")
def test_the_past_comes_first_and_then_live_samples_until_the_token_is_revoked(site, gateway, mode):
    def history():
        ((name, points),) = events(gateway.api.request("GET", "telemetry/stream?seconds=0"))
        assert name == "history"
        return points

    wait_for(history, "a first point")  # what comes before the first reading is in no rate
    reach(site.host, GATEWAY_LAN[4])
    wait_for(lambda: any(point["received_packets"] for point in history()), "the ping to show")
    token = gateway.api.call("POST", "tokens/export", {"name": "watcher", "role": "viewer"})
    watcher, url = client(gateway, token["token"]), f"{gateway.url}/api/v1/telemetry/stream"
    with gateway.namespace.entered(), watcher.client.stream("GET", url) as response:
        stream = events(response)
        _, past = next(stream)
        sample = next(data for name, data in stream if name == "sample")
        assert sample["point"]["time"] > past[-1]["time"]
        assert list(sample["rates"]["stages"]) == ["rx", "classify", "crypto", "tx"]
        assert ("crypto" in sample["rates"]["queues"]) == (mode == "pipeline")
        gateway.api.call("DELETE", f"tokens/{token['id']}")
        assert {name for name, _ in stream} <= {"sample", "waiting"}  # and it ends
