from contextlib import closing

import pytest
import yaml
from fastapi.testclient import TestClient

from penstock.access.audit import Audit
from penstock.access.caller import CONSOLE
from penstock.access.schema import open_accounts
from penstock.access.setup import SetupSecret
from penstock.access.throttle import Throttle
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.app.application import create_app
from penstock.app.context import Services
from penstock.channel.client import agent_at
from penstock.revisions.store import Store

# The keys are RFC 7748's: Alice is the gateway and Bob its peer.
SAMPLE = """\
version: 1
dataplane:
  mode: single
ports:
  - name: lan
    zone: inside
    device: linux:eth1
    addresses: [10.1.0.1/24, "fd00:1::1/64"]
  - name: wan
    zone: outside
    device: linux:eth2
    addresses: [192.0.2.1/24]
routes:
  - {to: 0.0.0.0/0, via: 192.0.2.254}
wireguard:
  - name: wg0
    private_key: dwdtCnMYpX08FsFyUbJmRd9ML4frwJkqsXf7pR25LCo=
    listen_port: 51820
    addresses: [10.99.0.1/24]
    peers:
      - name: branch
        public_key: 3p7bfXt9wbTTW2HC7OQ1Nz+DQ8hbeGdNrfx+FG+IK08=
        endpoint: vpn.example.net:51820
        allowed_ips: [10.2.0.0/16]
        persistent_keepalive: 25
"""


@pytest.fixture
def text():
    return SAMPLE


@pytest.fixture
def data():
    return yaml.safe_load(SAMPLE)


@pytest.fixture
def tunnel(data):
    return data["wireguard"][0]


@pytest.fixture
def peer(tunnel):
    return tunnel["peers"][0]


@pytest.fixture
def cloud(data):
    """An IPsec tunnel, which is then in `data`."""
    entry = {"name": "cloud", "remote": "198.51.100.7", "psk": "a shared key"}
    data["ipsec"] = [entry | {"local_subnets": ["10.1.0.0/24"], "remote_subnets": ["10.3.0.0/16"]}]
    return data["ipsec"][0]


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "config.db")) as opened:
        assert not list(tmp_path.iterdir())
        opened.create()
        yield opened


@pytest.fixture
def services(tmp_path):
    """With no agent, and with a login limit whose clock stands still."""
    database = open_accounts(None)
    return Services(
        agent=agent_at(str(tmp_path / "no-agent")),
        users=Users(database),
        tokens=Tokens(database),
        audit=Audit(database),
        setup=SetupSecret(tmp_path / "setup-secret", is_needed=True),
        throttle=Throttle(lambda: 0.0),
    )


@pytest.fixture
def new_client(services):
    app = create_app(services)
    return lambda address="192.0.2.9": TestClient(app, "http://192.0.2.1", client=(address, 1))


@pytest.fixture
def admin(services, new_client):
    client, made = new_client(), services.tokens.create("tests", "admin", CONSOLE)
    client.headers["Authorization"] = f"Bearer {made.token}"
    return client
