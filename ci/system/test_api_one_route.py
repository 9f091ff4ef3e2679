"""Static routes, one at a time."""

import pytest


@pytest.mark.only_in("single")
def test_a_route_is_added_changed_and_removed_by_its_destination(gateway):
    def send(method, query="", **body):
        return gateway.api.request(method, f"/api/v1/routes{query}", body or None)

    before = gateway.api.get("routes")
    assert send("POST", to="10.77.0.9/16", via="10.1.0.8").status_code == 200
    assert send("PATCH", "?to=10.77.0.0/16", via="10.1.0.9").status_code == 200
    assert gateway.api.get("routes") == [*before, {"to": "10.77.0.0/16", "via": "10.1.0.9"}]
    assert send("DELETE").status_code == send("DELETE", "?to=nonsense").status_code == 422
    assert send("DELETE", "?to=10.77.0.0/16&via=10.1.0.8").status_code == 404
    assert send("DELETE", "?to=10.77.0.0/16&via=10.1.0.9").status_code == 200
    assert gateway.api.get("routes") == before
