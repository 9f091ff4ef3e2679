"""Schemathesis finds no 5xx, and no reply that the schema does not describe."""

import json
import re
import sys
from pathlib import Path

import pytest

from lab.namespace import run

pytestmark = pytest.mark.only_in("single")

SECONDS = 45
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
# Invented tunnels' sockets stay off the machine, and no name service is reached through /run.
OWN_RUN = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "-")


def test_schemathesis_finds_nothing(new_site, tmp_path):
    gateway, tunnel = new_site.gateway, new_site.tunnel.name
    peers = [new_site.add_peer().document()["name"] for _ in range(3)]
    ipsec = new_site.add_ipsec(initiate=False).name
    # No port is on it, so nothing looks for its NIC.
    gateway.document["bonds"] = [{"name": "idle", "members": ["pci:ffff:ff:1f.7"]}]
    gateway.write_config()
    gateway.launch(*OWN_RUN, "env", "PYTHONPROFILEIMPORTTIME=1")
    gateway.wait_until_healthy()
    started = len(gateway.output())
    hardware = [gateway.api.get(part) for part in ("dataplane", "ports", "bonds")]
    known = {"tunnels": [tunnel], "peers": peers, "ports": ["lan", "wan"], "ipsec": [ipsec]}
    known["bonds"] = ["idle"]
    (tmp_path / "schemathesis.toml").write_text(
        '[dictionaries.tunnels]\nvalues = ["' + tunnel + '"]\n'
        f"[dictionaries.names]\nvalues = {json.dumps([*peers, 'lan', 'idle', ipsec])}\n"
        "[parameters]\n"
        '"path.tunnel" = { dictionary = "tunnels", probability = 0.9 }\n'
        '"path.name" = { dictionary = "names", probability = 0.8 }\n'
    )
    result = run(
        *("ip", "netns", "exec", gateway.namespace.name, "env", "-i", "-C", tmp_path),
        *(f"PYTHONPATH={Path(__file__).parent}", "PYTHONDONTWRITEBYTECODE=1"),
        *("SCHEMATHESIS_HOOKS=schemathesis_hooks", f"PENSTOCK_KNOWN={json.dumps(known)}"),
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
        *("run", f"{gateway.url}/api/v1/openapi.json", "--url", gateway.url),
        *("--header", f"Authorization: Bearer {gateway.api.token}", "--checks", CHECKS),
        *("--phases", "examples,fuzzing", "--seed", 4, "--max-examples", 10, "--no-shrink"),
        *("--request-timeout", 4 * SECONDS),  # one of them calibrates
        *("--max-time", SECONDS, "--suppress-health-check", "all", "--no-color"),
        check=False,
        seconds=10 * SECONDS,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Unexpected" not in gateway.output()
    assert [gateway.api.get(part) for part in ("dataplane", "ports", "bonds")] == hardware
    # Without root, the api may be unable to read the place where it is installed.
    late = re.findall(r"^import time:.*\| +(\w+)", gateway.output()[started:], re.MULTILINE)
    assert "import time:" in gateway.output()
    assert set(late) <= sys.stdlib_module_names
    audit = gateway.api.get("audit", limit=5000)["items"]
    assert any(tunnel in entry["action"] and entry["status"] < 300 for entry in audit)
