"""Where a change that takes away the address of its own request can be confirmed."""

from penstock.config.model import Document
from penstock.config.per_frame import have_one_frame
from penstock.config.topology import interfaces_of, is_link_scoped
from penstock.config.values import IPAddress, IPInterface
from penstock.revisions.difference import Step
from penstock.revisions.impact import Connection


def find_new_addresses(
    old: Document, new: Document, steps: list[Step], via: Connection | None
) -> list[str] | None:
    """None if the request's address stays. Empty if no new one is known, or would be served."""
    if via is None or via.client.is_loopback or have_one_frame(old, new):
        return None
    addresses = _successors(old, new, steps, via.server)
    if addresses is None or any(own.ip == via.server for own in addresses):
        return None
    if not (via.listener and via.listener.is_unspecified):
        return []
    served = [own.ip for own in addresses if own.version <= via.listener.version]
    served.sort(key=lambda address: address.version != via.server.version)
    return [str(address) for address in served if not is_link_scoped(address)]


def _successors(
    old: Document, new: Document, steps: list[Step], server: IPAddress
) -> list[IPInterface] | None:
    """The new addresses of what has the request's address; None if that is left alone."""
    had = next((i for i in interfaces_of(old) if any(a.ip == server for a in i.addresses)), None)
    if had is None:  # it came by the management port
        before, after = old.system, new.system
        is_moved = (before.management_port, before.addresses) != (
            after.management_port,
            after.addresses,
        )
        return after.addresses if is_moved else None
    interfaces = interfaces_of(new)
    if any(own.ip == server for interface in interfaces for own in interface.addresses):
        return None
    own_steps = (s for s in steps if s.kind != "peer" and s.before.get("name") == had.name)
    name = next((step.after.get("name") for step in own_steps), had.name)
    return next((interface.addresses for interface in interfaces if interface.name == name), [])
