"""What a dataplane is started with, and cannot change: its settings and its devices."""

from collections.abc import Mapping

from penstock.config.model import DEFAULT_PORT_MTU
from penstock.revisions.vault import Json


def footing_of(public: Json, own_mtus: Mapping[str, int] | None = None) -> Json:
    """Its `devices` are by name, each as `start` takes it but for the MAC.

    `own_mtus` are those that the `linux:` devices had before they were taken, as `linux:NAME`.
    """
    bonds = {f"bond:{bond['name']}": bond for bond in public.get("bonds", ())}
    devices: dict[str, Json] = {}
    for port in public["ports"]:
        name = port["device"]
        own_mtu = (own_mtus or {}).get(name, DEFAULT_PORT_MTU)
        # However small its ports are, it has room for an ordinary one that comes later.
        device = devices.setdefault(name, {"name": name, "mtu": min(own_mtu, DEFAULT_PORT_MTU)})
        device["mtu"] = max(device["mtu"], port.get("mtu") or own_mtu)
        if port.get("ipsec_offload"):
            device["inline_ipsec"] = True
        if bond := bonds.get(name):
            device["bond"] = {"mode": bond["mode"], "members": bond["members"]}
    return {"dataplane": public["dataplane"], "devices": devices}


def will_do(running: Json, needed: Json) -> bool:
    """Whether a dataplane on the one footing can serve a document that needs the other."""
    opened, wanted = running.get("devices"), needed["devices"]
    if opened is None or opened.keys() != wanted.keys():
        return False
    return running["dataplane"] == needed["dataplane"] and all(
        device["mtu"] <= opened[name]["mtu"] and device | {"mtu": 0} == opened[name] | {"mtu": 0}
        for name, device in wanted.items()
    )
