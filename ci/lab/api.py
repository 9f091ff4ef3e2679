"""A gateway's API, as a client on some machine of the lab sees it."""

import ssl
from typing import Any
from urllib.parse import quote

import httpx

from lab.namespace import Namespace
from lab.wait import PATIENCE, wait_for


class Api:
    """Paths are below /api/v1 unless they start with a slash. Each request is a new connection."""

    def __init__(self, machine: Namespace, url: str, token: str | None = None) -> None:
        self.machine = machine
        self.url = url
        self.token = token
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        self.client = httpx.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=2 * PATIENCE,
            verify=trusting,
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def request(
        self, method: str, path: str, body: object = None, **options: Any
    ) -> httpx.Response:
        url = self.url + (path if path.startswith("/") else f"/api/v1/{path}")
        with self.machine.entered():
            return self.client.request(method, url, json=body, **options)

    def call(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        """Returns the reply's JSON, and fails unless the request succeeded."""
        response = self.request(method, path, body, **options)
        if not response.is_success:
            raise AssertionError(f"{method} {path}: {response.status_code} {response.text}")
        return response.json() if response.content else None

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, params=query or None)

    def status(self) -> Any:
        """Asks again if the dataplane took over 1.5 s, as it may on a loaded machine."""

        def in_time() -> Any:
            status = self.get("status")
            return None if status["fault"] == "The dataplane did not answer in time." else status

        return wait_for(in_time, "the dataplane to answer in time")


def peers_path(tunnel: str, name: str | None = None) -> str:
    return f"wireguard/{tunnel}/peers" + (f"/{quote(name, safe='')}" if name else "")
