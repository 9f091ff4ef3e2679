"""Loaded by Schemathesis: gives it values that get past validation, and keeps it harmless."""

import base64
import json
import os

import schemathesis
from hypothesis import strategies

KNOWN = json.loads(os.environ["PENSTOCK_KNOWN"])  # names that the gateway has
# These reach beyond the gateway's namespace: to the machine's memory, cores and NICs.
MACHINE_WIDE = {"isolate", "hugepages", "no_iommu", "idle", "workers"}
# These would restart the dataplane, or remove what the other requests are aimed at.
ONLY_TRIED = {
    *("put_config", "roll_back", "restore_backup", "patch_dataplane", "create_port", "patch_port"),
    *("delete_port", "put_tunnel", "delete_tunnel", "put_peer", "delete_peer"),
    *("put_ipsec", "delete_ipsec", "put_port", "create_bond", "put_bond", "patch_bond"),
    "delete_bond",
}
# These would send packets, or wait for some. Each is refused for the name in this field.
NEVER_RUN = {"ping": "interface", "export_capture": "port"}

keys = strategies.binary(min_size=32, max_size=32).map(lambda raw: base64.b64encode(raw).decode())
addresses = strategies.ip_addresses().map(str)
for form, values in {
    "interface-name": strategies.from_regex(r"[a-z][a-z0-9-]{0,14}", fullmatch=True),
    "name": strategies.sampled_from(KNOWN["peers"]) | strategies.text(min_size=1),
    "device": strategies.sampled_from(["linux:eth-lan", "linux:lo", "linux:none", "memif:/a"]),
    "address": strategies.just("10.1.0.2") | addresses,
    "prefix": addresses | addresses.map("{}/16".format),
    "address-with-length": addresses.map("{}/24".format),
    "endpoint": strategies.sampled_from(["192.0.2.9:1", "[2001:db8::9]:65535", "a.invalid:7"]),
    "host": strategies.sampled_from(["192.0.2.9", "2001:db8::9", "a.invalid"]),
    "public-key": keys,
    "secret-key": keys,
}.items():
    schemathesis.openapi.format(form, values)


def harmless(data):
    if isinstance(data, dict):
        return {key: harmless(value) for key, value in data.items() if key not in MACHINE_WIDE}
    if isinstance(data, list):
        return [harmless(item) for item in data]
    is_text = isinstance(data, str | bytes)  # which may be a whole body
    return (
        "linux:none" if is_text and any(w in str(data) for w in ("pci:", *MACHINE_WIDE)) else data
    )


@schemathesis.hook
def before_call(_context, case, **_options):
    operation = case.operation.definition.raw["operationId"]
    case.body = harmless(case.body)
    if operation in NEVER_RUN:
        body = case.body if isinstance(case.body, dict) else {}
        case.body = body | {NEVER_RUN[operation]: "not-in-the-lab"}
    query = case.query = dict(case.query) if isinstance(case.query, dict) else {}
    if operation in ONLY_TRIED:
        query["dry_run"] = "true"
    elif operation.startswith("patch_") and isinstance(case.body, dict):
        case.body.pop("name", None)
    if str(query.get("confirm_within")).isdigit():
        query["dry_run"] = "true"  # while a revision waits, every change is refused
    if operation == "stream_telemetry":
        query["seconds"] = 0
    if operation == "revoke_token" and str(case.path_parameters["number"]) == "1":
        case.path_parameters["number"] = 2  # the first is the one in use


@schemathesis.hook
def before_load_schema(_context, schema):
    for path, methods in schema["paths"].items():
        kind = next((each for each in ("peers", "ipsec", "bonds") if f"/{each}" in path), "ports")
        names = {
            "tunnel": KNOWN["tunnels"],
            "name": KNOWN[kind],
            "number": [1, 2],
        }
        for parameter in (p for method in methods.values() for p in method.get("parameters", ())):
            if parameter["in"] == "path":
                parameter["schema"]["examples"] = names[parameter["name"]]
