"""Our end of an IPsec tunnel, as far as the document tells: it knows of no lease."""

from functools import lru_cache
from ipaddress import ip_address

from penstock.config.blocks import host_block
from penstock.config.model import Document, IpsecConnection
from penstock.config.prefixes.destinations import Origin, destinations_of
from penstock.config.values import IPAddress

_read_address = lru_cache(ip_address)  # a thousand tunnels may share a next hop


class Outside:
    def __init__(self, document: Document) -> None:
        destinations = destinations_of(document)
        self._table = destinations.tables["outside"]
        self._by_port = {
            port.name: port.routable_addresses
            for port in destinations.interfaces
            if "outside" in port.zones
        }
        self.addresses = [address.ip for own in self._by_port.values() for address in own]
        self.has_offload = any(port.ipsec_offload for port in document.ports)

    def address_for(self, tunnel: IpsecConnection) -> IPAddress | None:
        remote = tunnel.remote
        if tunnel.local_address:
            return tunnel.local_address
        if not isinstance(remote, IPAddress):
            return min(self.addresses, key=lambda address: address.version, default=None)
        alike = (address for address in self.addresses if address.version == remote.version)
        return self.source_towards(remote) or next(alike, None)

    def source_towards(self, remote: IPAddress) -> IPAddress | None:
        """None if no route leads there."""
        for block in self._table.holders(host_block(remote)):
            claim = self._table[block][0]
            if claim.origin == Origin.ADDRESS:
                return remote
            if claim.source:
                return _read_address(claim.source)
            own = [a for a in self._by_port[claim.interface] if a.version == remote.version]
            if claim.via and own:
                return next((a for a in own if _read_address(claim.via) in a.network), own[0]).ip
        return None
