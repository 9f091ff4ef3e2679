"""Rules for what a peer's file gives its far end."""

from collections.abc import Iterator

from penstock.config.model import Document
from penstock.config.problems import Problem
from penstock.config.topology import Interface
from penstock.config.values import IPInterface, is_subnet_edge


def find_unfit_addresses(document: Document, interfaces: list[Interface]) -> Iterator[Problem]:
    owners = {a.ip: interface for interface in interfaces for a in interface.routable_addresses}
    for index, tunnel in enumerate(document.wireguard):
        for place, peer in enumerate(tunnel.peers):
            for position, address in enumerate(peer.file_addresses or ()):
                here = ("wireguard", index, "peers", place, "file_addresses", position)
                if owner := owners.get(address.ip):
                    fault = f"{address.ip} is the gateway's own address on {owner}"
                elif _names_a_subnet(address, tunnel.addresses):
                    fault = f"{address.ip} is its subnet's network or broadcast address"
                else:
                    continue
                yield Problem(here, f"{fault}: give the peer an address of its own")


def _names_a_subnet(address: IPInterface, own: list[IPInterface]) -> bool:
    return any(is_subnet_edge(address.ip, each.network) for each in (address, *own)) or (
        address.network.num_addresses > 2 and address.ip == address.network.network_address
    )
