"""What the tests of the API have in common."""

import re
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab import addresses, stock
from lab.api import Api
from lab.bench import wg_socket
from lab.keys import KeyPair, text
from lab.wait import wait_for

PASSWORD = "correct horse battery"


def new_key():
    return text(KeyPair().public)


def peer_named(name, **fields):
    return {"name": name, "public_key": new_key(), **fields}


def client(gateway, token=None):
    return Api(gateway.namespace, gateway.url, token)


def client_with_role(gateway, role):
    made = gateway.api.call("POST", "tokens/export", {"name": f"some {role}", "role": role})
    return client(gateway, made["token"])


def problem(response, status):
    """The body of an error, which must have the one shape, in Penstock's own words."""
    assert response.status_code == status, response.text[:1000]
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert set(body) == {"type", "title", "status", "detail", "message", "errors"}
    assert body["status"] == status
    members = {"field", "pointer", "detail", "line", "elsewhere", "remark", "message"}
    assert all(set(error) == members for error in body["errors"])
    assert not re.search(r"`|\w\[\d+\]|Errno", body["message"]), "a page would show this"
    assert body["detail"]
    assert not re.search("Input should|String should|Value error|Field required", response.text)
    return body


def files_holding(directory, *needles):
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if any(n in path.read_bytes() for n in needles)]


def certificate_pair():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=uploaded")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + timedelta(days=1)
    )
    pem = serialization.Encoding.PEM
    return {
        "certificate": builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        "private_key": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode(),
    }


def bring_up(site, number, file):
    """As wg-quick does, which would also try the kernel's module."""
    machine, device = site.bench.host("far"), site.bench.tunnel_name()
    site.plug(machine, "eth0", f"far{number}")
    machine.add_addresses("eth0", *addresses.wan(number).on_link())
    machine.spawn(stock.program(), "--foreground", device)
    wait_for(wg_socket(device).exists, "wireguard-go to start")
    saved = site.bench.folder / f"{device}.conf"
    saved.write_text(file)
    machine.run(
        "wg", "setconf", device, "/dev/stdin", stdin=machine.run("wg-quick", "strip", saved).stdout
    )
    settings = dict(re.findall(r"^(\w+) = (.*)", file, re.MULTILINE))
    machine.add_addresses(device, *settings["Address"].split(", "))
    machine.ip(*(f"route replace {p} dev {device}" for p in settings["AllowedIPs"].split(", ")))
    return machine
