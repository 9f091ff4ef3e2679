"""The document. Rules that span several fields are in `checks`, and `marks` explains the marks."""

from collections.abc import Mapping
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    field_validator,
    model_validator,
)

from penstock.config.algorithms import Cipher as Cipher
from penstock.config.algorithms import Group as Group
from penstock.config.algorithms import read_cipher, read_group
from penstock.config.blocks import Block, block_of
from penstock.config.certificates import led_by_key
from penstock.config.keys import generate_private_key
from penstock.config.marks import Called, Entries, Kept, Operators
from penstock.config.prefixes.peers import NO_PEERS, EnabledPeers, peer_index
from penstock.config.tls import server_context
from penstock.config.values import (
    REVEAL_SECRETS,
    Address,
    Certificate,
    DeviceName,
    FreeName,
    Host,
    HostAndPort,
    HostName,
    IkeCertificates,
    IkeKey,
    InterfaceName,
    Mac,
    Name,
    Number,
    PortAddress,
    Prefix,
    PublicKey,
    Secret,
    SecretKey,
    SshKey,
    TlsKey,
    TunnelAddress,
)

MAX_WORKERS = 112
MAX_INSTANCES = 64
MAX_DEVICES = 16
MAX_PORTS = 1024
MAX_BOND_MEMBERS = 8
MAX_VLAN = 4094
MAX_TUNNELS = 1024
MAX_PEERS = 65_000
MAX_ADDRESSES = 64
MAX_ROUTES = 10_000
MAX_ALLOWED_IPS = 250_000
MAX_SUBNETS = 64
MAX_FIELDS = 100
MIN_MTU = 576
MAX_PORT_MTU = 9216
MAX_TUNNEL_MTU = 9136
MIN_IPV6_MTU = 1280
DEFAULT_PORT_MTU = 1500
WIREGUARD_MTU = 1420  # the most that a tunnel takes unasked

Zone = Literal["inside", "outside"]
PortZone = Literal["inside", "outside", "both"]
Core = Annotated[Number, Field(ge=0)]
Item = TypeVar("Item")


def _split_at_commas(value: object) -> object:
    if isinstance(value, str):
        return [part for part in value.split(",") if part.strip()]
    return value


# A list, or one line with commas as in a wg-quick file.
CommaList = Annotated[list[Item], BeforeValidator(_split_at_commas)]


_ASYMMETRIC_TRANSIT = "Accept packets from other tunnels' prefixes, where this one's hold them too."


def _list_of_at_most(limit: int, description: str) -> Any:
    # Stopping at the first bad item keeps the refusal of a huge file quick.
    return Field(default_factory=list, max_length=limit, fail_fast=True, description=description)


def _name_bounds(schema: dict[str, Any]) -> None:
    """Pydantic leaves the bounds of a nested `Number` under names that JSON Schema lacks."""
    for ours, standard in (("ge", "minimum"), ("le", "maximum")):
        if ours in schema:
            schema[standard] = schema.pop(ours)
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for part in filter(None, parts):
        _name_bounds(part)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, json_schema_extra=_name_bounds
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_left_out(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if len(data) > MAX_FIELDS:
            raise ValueError(f"has over {MAX_FIELDS} fields; should it be a list?")
        known = cls.__pydantic_fields__
        return {key: value for key, value in data.items() if value is not None or key not in known}


class StageCores(Section):
    rx: Core = Field(description="Serial stages with the same core share a thread.")
    classify: Core = Field(description="The core of the `classify` stage.")
    tx: Core = Field(description="The core of the `tx` stage.")
    crypto: CommaList[Core] = Field(
        max_length=MAX_WORKERS, fail_fast=True, description="A core for each crypto worker."
    )

    @field_validator("crypto", mode="before")
    @classmethod
    def _one_core_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, int) else value

    @field_validator("crypto")
    @classmethod
    def _has_a_worker(cls, cores: list[int]) -> list[int]:
        if not cores:
            raise ValueError("needs at least one core")
        return cores


class Dataplane(Section):
    mode: Literal["auto", "single", "rss", "pipeline"] = Field(
        default="auto", description="How the stages are placed on cores."
    )
    cores: CommaList[Core] = _list_of_at_most(1024, "Packet cores; planned if left out.")
    workers: Annotated[Number, Field(ge=1, le=MAX_WORKERS)] | None = Field(
        default=None, description="Threads that do only crypto, in `pipeline` mode."
    )
    stage_cores: StageCores | None = Field(
        default=None, description="In `pipeline` mode, in place of `cores` and `workers`."
    )
    idle: Literal["adaptive", "poll"] = Field(
        default="adaptive", description="Whether a packet core sleeps when there is no traffic."
    )
    crypto: Literal["auto", "avx512", "avx2", "libsodium"] = Field(
        default="auto", description="The ChaCha20-Poly1305 back end."
    )
    hugepages: Literal["auto", "2MiB", "1GiB"] = Field(
        default="auto",
        description="The size of page to reserve. `auto` is 2MiB with a `pci:` port, else none.",
    )
    isolate: bool = Field(
        default=False, description="Keep interrupts and other processes off the packet cores."
    )
    no_iommu: bool = Field(
        default=False,
        description="Allow `pci:` ports with no IOMMU. A NIC can then write to any memory.",
    )


class Bond(Section):
    name: InterfaceName = Field(description="A port uses it as the device `bond:NAME`.")
    mode: Literal["lacp", "active-backup"] = Field(
        default="lacp",
        description="`lacp` shares flows among the members, and needs LACP on the switch.",
    )
    members: CommaList[DeviceName] = Field(
        max_length=MAX_BOND_MEMBERS, fail_fast=True, description="NICs, each as `pci:ADDRESS`."
    )


class Port(Section):
    name: InterfaceName = Field(description="Also the name of its TAP interface in Linux.")
    zone: PortZone = Field(
        description="Cleartext is inside; encrypted packets are outside. One arm is `both`."
    )
    device: DeviceName = Field(
        description="`linux:NAME`, `memif:PATH`, `pci:ADDRESS` or `bond:NAME`."
    )
    vlan: Annotated[Number, Field(ge=1, le=MAX_VLAN)] | None = Field(
        default=None, description="Its 802.1Q tag. Ports share a device if their VLANs differ."
    )
    addresses: CommaList[PortAddress] = _list_of_at_most(MAX_ADDRESSES, "With prefix lengths.")
    dhcp: bool = Field(
        default=False, description="An outside port asks for an IPv4 address and a default route."
    )
    mtu: Annotated[Number, Field(ge=MIN_MTU, le=MAX_PORT_MTU)] | None = Field(
        default=None, description="If left out, a `linux:` device's own, or else 1500."
    )
    ipsec_offload: bool = Field(
        default=False,
        description="Let an outside NIC encrypt the ESP that it can. Untried on hardware.",
    )

    @property
    def zones(self) -> tuple[Zone, ...]:
        return ("inside", "outside") if self.zone == "both" else (self.zone,)


class Route(Section):
    to: Operators[Prefix] = Field(description="The destination.")
    via: Operators[Address] = Field(
        description="The next hop. The route is in the zone that reaches it."
    )
    interface: Operators[InterfaceName | None] = Field(
        default=None, description="The port or tunnel, where `via` alone does not tell."
    )


def _has_a_server(entries: list[object]) -> list[object]:
    if entries and all(isinstance(entry, str) for entry in entries):
        raise ValueError("needs a server's IP address; a name counts as a search domain")
    return entries


TunnelAddresses = Annotated[CommaList[TunnelAddress], Field(max_length=MAX_ADDRESSES)]
TunnelMtu = Annotated[Number, Field(ge=MIN_MTU, le=MAX_TUNNEL_MTU)]
NameServers = Annotated[CommaList[Host], Field(max_length=16), AfterValidator(_has_a_server)]

# A peer's fields that only say what its exported file holds. The gateway itself runs without them.
FILE_FIELDS = ("file_addresses", "file_subnets", "file_other_branches", "file_dns", "file_endpoint")


class Peer(Section):
    name: Operators[Name] = Field(
        description="Up to 128 characters on one line, unique in its tunnel."
    )
    enabled: Operators[bool] = Field(
        default=True, description="A disabled peer has no session, and its traffic is dropped."
    )
    public_key: Operators[PublicKey] = Field(description="The peer's, unique in its tunnel.")
    preshared_key: Annotated[Operators[SecretKey | None], Kept("peers")] = Field(
        default=None, description="The same at both ends."
    )
    endpoint: Operators[HostAndPort | None] = Field(
        default=None, description="Its address and port. Left out, the peer must initiate."
    )
    allowed_ips: Operators[CommaList[Prefix]] = _list_of_at_most(
        MAX_ALLOWED_IPS, "What is sent to the peer, and accepted from it."
    )
    persistent_keepalive: Operators[Number] = Field(
        default=0, ge=0, le=65535, description="Seconds between keepalives; 0 for none."
    )
    file_addresses: Operators[TunnelAddresses | None] = Field(
        default=None,
        description="For its file's `Address`, as far as `allowed_ips` hold them. Left out, its"
        " single allowed IPs.",
    )
    file_subnets: Operators[Annotated[CommaList[Prefix], Field(max_length=MAX_ROUTES)] | None] = (
        Field(
            default=None,
            description="What its file routes here, beside the tunnel's own subnets. Left out, the"
            " subnets of the inside ports.",
        )
    )
    file_other_branches: Operators[bool | None] = Field(
        default=None,
        description="Its file also routes here the networks of all other peers and IPsec tunnels.",
    )
    file_dns: Operators[NameServers | None] = Field(
        default=None, description="For its file's `DNS`: servers, and any search domains."
    )
    file_endpoint: Operators[HostAndPort | None] = Field(
        default=None, description="For its file, in place of the tunnel's `public_endpoint`."
    )

    @field_validator("file_addresses", "file_other_branches", "file_dns")
    @classmethod
    def _nothing_is_left_out(cls, value: object) -> object:
        return value or None

    @field_validator("persistent_keepalive", mode="before")
    @classmethod
    def _off_means_zero(cls, value: object) -> object:
        return 0 if value == "off" else value

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The allowed IPs, each once."""
        return tuple(dict.fromkeys(map(block_of, self.allowed_ips)))

    @cached_property
    def host_name(self) -> str | None:
        return self.endpoint.host if self.endpoint and isinstance(self.endpoint.host, str) else None


class Tunnel(Section):
    name: Operators[InterfaceName] = Field(
        description="Also the name of its TUN interface, and its name for `wg`."
    )
    enabled: Operators[bool] = Field(
        default=True, description="Disabling a tunnel disables all its peers."
    )
    private_key: Annotated[
        Operators[SecretKey | None], Kept("wireguard", generate=generate_private_key)
    ] = Field(
        default=None, description="If left out, the one that the tunnel has, or else a new one."
    )
    listen_port: Operators[Number] = Field(
        default=51820, ge=1, le=65535, description="The UDP port."
    )
    public_endpoint: Operators[HostAndPort | None] = Field(
        default=None,
        description="Where peers reach this tunnel, for exported files. Needed behind NAT.",
    )
    addresses: Operators[CommaList[TunnelAddress]] = _list_of_at_most(
        MAX_ADDRESSES, "The gateway's own, in the tunnel."
    )
    mtu: Operators[TunnelMtu | None] = Field(
        default=None,
        description="The largest inner packet sent. Left out, what fits the outside ports, up to"
        " 1420.",
    )
    clamp_mss: Operators[bool] = Field(
        default=True, description="Lower TCP's segment size to fit the MTU."
    )
    route_allowed_ips: Operators[bool] = Field(
        default=True, description="Allowed IPs also become routes."
    )
    asymmetric_transit: Operators[bool] = Field(default=False, description=_ASYMMETRIC_TRANSIT)
    peers: Annotated[Operators[list[Peer]], Entries("peer", "peer")] = _list_of_at_most(
        MAX_PEERS, "The far ends."
    )

    @property
    def largest_mtu(self) -> int:
        """Without an `mtu`, a narrow outside port lowers it."""
        return self.mtu or WIREGUARD_MTU

    @property
    def active_peers(self) -> Mapping[str, Peer]:
        """By public key."""
        return EnabledPeers(peer_index(self) if self.enabled else NO_PEERS)


# An IPsec tunnel is negotiated anew when any other field changes.
KEEPS_SAS = frozenset({"name", "mtu", "clamp_mss", "asymmetric_transit"})


class IpsecConnection(Section):
    name: Operators[InterfaceName] = Field(description="Also the name of its TUN interface.")
    enabled: Operators[bool] = Field(
        default=True, description="A disabled tunnel's traffic is dropped."
    )
    remote: Operators[Host | None] = Field(
        default=None, description="The far end's address or host name; left out, it must initiate."
    )
    local_address: Operators[Address | None] = Field(
        default=None, description="Ours. Left out, the one by which `remote` is reached."
    )
    local_id: Operators[FreeName | None] = Field(
        default=None, description="Left out, the certificate's subject, or else our address."
    )
    remote_id: Operators[FreeName | None] = Field(default=None, description="Left out, `remote`.")
    psk: Annotated[Operators[Secret | None], Kept("ipsec", with_certificates=False)] = Field(
        default=None, description="The pre-shared key."
    )
    certificate: Operators[IkeCertificates | None] = Field(
        default=None, description="In place of `psk`: ours, as PEM with its chain."
    )
    private_key: Annotated[
        Operators[IkeKey | None], Kept("ipsec-certificate", with_certificates=True)
    ] = Field(default=None, description="The certificate's, as PEM.")
    remote_ca: Operators[IkeCertificates | None] = Field(
        default=None, description="With `certificate`: who signs the far end's, as PEM."
    )
    local_subnets: Operators[CommaList[Prefix]] = _list_of_at_most(
        MAX_SUBNETS, "The local traffic selectors."
    )
    remote_subnets: Operators[CommaList[Prefix]] = _list_of_at_most(
        MAX_SUBNETS, "The remote traffic selectors. They also become routes."
    )
    sa_per_subnet: Operators[bool] = Field(
        default=False,
        description="An SA for each pair of traffic selectors, as some firewalls need.",
    )
    initiate: Operators[bool] = Field(default=True, description="Initiate, and not only respond.")
    ciphers: Operators[CommaList[Annotated[Cipher, BeforeValidator(read_cipher)]]] = Field(
        default=list(get_args(Cipher)),
        max_length=16,
        description="For IKE and ESP, the preferred first. CBC goes with SHA-256, -384 or -512.",
    )
    groups: Operators[CommaList[Annotated[Group, BeforeValidator(read_group)]]] = Field(
        default=list(get_args(Group)),
        max_length=16,
        description="Diffie-Hellman groups, the preferred first.",
    )
    pfs: Operators[Literal["optional", "required"]] = Field(
        default="optional", description="Whether a rekey must make a new Diffie-Hellman exchange."
    )
    force_nat_t: Operators[bool] = Field(
        default=False, description="Send ESP in UDP even without a NAT."
    )
    rekey_seconds: Operators[Number] = Field(
        default=3600, ge=5, le=86_400, description="The age at which ESP keys are replaced."
    )
    rekey_megabytes: Operators[Number] = Field(
        default=0, ge=0, le=10**9, description="Or after so much in one direction; 0 for no limit."
    )
    ike_rekey_seconds: Operators[Number] = Field(
        default=14_400, ge=10, le=604_800, description="The age at which IKE's keys are replaced."
    )
    dpd_seconds: Operators[Number] = Field(
        default=10, ge=1, le=3600, description="After this silence, the far end is probed."
    )
    mtu: Operators[TunnelMtu | None] = Field(
        default=None,
        description="The largest inner packet sent. Left out, what fits the outside port with the"
        " negotiated cipher, up to 1420 to an IPv4 address, else 1400.",
    )
    clamp_mss: Operators[bool] = Field(
        default=True, description="Lower TCP's segment size to fit the MTU."
    )
    asymmetric_transit: Operators[bool] = Field(default=False, description=_ASYMMETRIC_TRANSIT)

    @field_validator("remote")
    @classmethod
    def _unmapped(cls, host: object) -> object:
        return (isinstance(host, IPv6Address) and host.ipv4_mapped) or host

    @field_validator("groups", mode="before")
    @classmethod
    def _one_group_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, int) else value

    @field_validator("ciphers", "groups")
    @classmethod
    def _offers_something(cls, names: list[str]) -> list[str]:
        if not names:
            raise ValueError("needs at least one; leave it out for all")
        return names

    @field_validator("local_subnets", "remote_subnets", "ciphers", "groups")
    @classmethod
    def _each_once(cls, items: list[Item]) -> list[Item]:
        return list(dict.fromkeys(items))

    @model_validator(mode="wrap")
    @classmethod
    def _own_certificate_leads(cls, data: object, read: ModelWrapValidatorHandler[Self]) -> Self:
        """A tunnel that an earlier document lends stays the same object."""
        tunnel = read(data)
        if tunnel is data or not (tunnel.certificate and tunnel.private_key):
            return tunnel
        chain = led_by_key(tunnel.certificate, tunnel.private_key.get_secret_value())
        return tunnel.model_copy(update={"certificate": chain})

    @property
    def largest_mtu(self) -> int:
        """Without an `mtu`, a narrow outside port or a cipher with more overhead lowers it."""
        return self.mtu or (1420 if isinstance(self.remote, IPv4Address) else 1400)

    @cached_property
    def blocks(self) -> frozenset[Block]:
        """The remote subnets."""
        return frozenset(map(block_of, self.remote_subnets))


class Management(Section):
    certificate: Certificate | None = Field(
        default=None, description="For HTTPS, as PEM with its chain. Left out, a self-signed one."
    )
    private_key: Annotated[TlsKey | None, Kept("management", with_certificates=True)] = Field(
        default=None, description="The certificate's, as PEM."
    )

    @model_validator(mode="after")
    def _pair_works(self) -> Self:
        if self.certificate and self.private_key:
            key = self.private_key.get_secret_value()
            server_context(self.certificate, key)
            return self.model_copy(update={"certificate": led_by_key(self.certificate, key)})
        if self.certificate is not None or self.private_key is not None:
            raise ValueError("needs both `certificate` and `private_key`, or neither")
        return self


class System(Section):
    host_name: HostName = Field(default="penstock", description="Also told to DHCP servers.")
    management_port: Mac | None = Field(
        default=None, description="Its MAC. Left out, the first NIC that ever got a private lease."
    )
    addresses: CommaList[PortAddress] = _list_of_at_most(
        8, "The management port's, with prefix lengths. Left out, by DHCP."
    )
    gateway: Address | None = Field(default=None, description="The router, with `addresses`.")
    dns: CommaList[Address] = _list_of_at_most(3, "Name servers. Left out, those from DHCP.")
    ntp: CommaList[Host] = _list_of_at_most(
        8, "Time servers. Left out, those from DHCP, or else pool.ntp.org."
    )
    ssh_keys: list[SshKey] = _list_of_at_most(32, "They log in as root. With none, SSH is off.")

    @field_validator("ssh_keys", mode="before")
    @classmethod
    def _lines_are_a_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [line for line in value.splitlines() if line.strip()[:1] not in ("", "#")]
        return value


class Metrics(Section):
    max_peers: Number = Field(
        default=20_000,
        ge=0,
        le=MAX_PEERS,
        description="So many enabled peers, the first in the document, have series of their own.",
    )


class Document(Section):
    version: Literal[1] = Field(description="The version of this format.")
    management: Annotated[Management, Called("the certificate")] = Field(
        default_factory=Management, description="The API's own side."
    )
    system: System = Field(default_factory=System, description="The appliance's own settings.")
    dataplane: Annotated[Dataplane, Called("the dataplane")] = Field(
        default_factory=Dataplane, description="Cores and memory."
    )
    metrics: Metrics = Field(default_factory=Metrics, description="What `/metrics` gives.")
    bonds: list[Bond] = _list_of_at_most(MAX_DEVICES, "NICs joined into one device.")
    ports: list[Port] = _list_of_at_most(MAX_PORTS, "Ethernet ports.")
    routes: Annotated[
        Operators[list[Route]], Entries("route", "route", ("to", "via", "interface"))
    ] = _list_of_at_most(MAX_ROUTES, "Static routes.")
    wireguard: Annotated[Operators[list[Tunnel]], Entries("tunnel", "tunnel")] = _list_of_at_most(
        MAX_TUNNELS, "WireGuard tunnels."
    )
    ipsec: Annotated[Operators[list[IpsecConnection]], Entries("ipsec", "IPsec tunnel")] = (
        _list_of_at_most(MAX_TUNNELS, "IPsec tunnels, with IKEv2.")
    )

    @field_validator("version", mode="before")
    @classmethod
    def _version_as_number(cls, value: object) -> object:
        return 1 if value in ("1", "1.0") else value

    def to_json_with_secrets(self) -> str:
        return self.model_dump_json(context=REVEAL_SECRETS, exclude_none=True)
