"""The document's values that are written as text: how each is read and written back."""

import ipaddress
import os
import re
import socket
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from pydantic import (
    BeforeValidator,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    SecretStr,
    SerializationInfo,
)
from pydantic_core import core_schema

from penstock.config.certificates import plain_chain, plain_key
from penstock.config.keys import parse_key
from penstock.config.problems import quote

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
IPInterface = ipaddress.IPv4Interface | ipaddress.IPv6Interface
IPNetwork = ipaddress.IPv4Network | ipaddress.IPv6Network

MAX_NAME_LENGTH = 128
MAX_PEM_LENGTH = 30_000
MAX_PSK_LENGTH = 1_024
MAX_SOCKET_PATH_BYTES = 107
MAX_SSH_KEY_LENGTH = 2_900
REVEAL_SECRETS = "reveal_secrets"  # as the serialisation context
BROKEN_TEXT = "holds half of a character (a lone surrogate): type it again"
_AS_A_SECRET = "It reads back as `secret:ID`. That, or leaving it out, keeps it; `none` removes it"
FORMS = {
    "interface-name": "1 to 15 lower-case letters, digits and `-`, starting with a letter",
    "name": f"1 to {MAX_NAME_LENGTH} characters in any script, on one line",
    "device": "`linux:eth1`, `pci:0000:3b:00.0`, `memif:/run/lan.sock` or `bond:uplink`",
    "address": "`192.0.2.254` or `2001:db8::1`",
    "prefix": "`10.2.0.0/16` or `::/0`. Host bits are ignored, and a bare address is one host",
    "address-with-length": "`10.1.0.1/24` or `fd00:1::1/64`",
    "host": "An address or a host name",
    "host-name": "1 to 63 letters, digits and `-`",
    "mac": "`3c:fd:fe:00:00:01`; dashes and Cisco's dots will do",
    "ssh-key": "One line of `authorized_keys`, with no options: `ssh-ed25519 AAAA… comment`",
    "endpoint": "`vpn.example.net:51820`, `192.0.2.2:51820` or `[2001:db8::2]:51820`",
    "public-key": "44 characters of Base64, as `wg` writes them",
    "secret-key": f"Like a public key. {_AS_A_SECRET}",
    "secret": f"One line of text, taken as it is. {_AS_A_SECRET}",
    "pem": f"PEM text of at most {MAX_PEM_LENGTH:,} characters",
    "secret-pem": f"PEM with no passphrase. {_AS_A_SECRET}",
}
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_BROADCAST = ipaddress.IPv4Address("255.255.255.255")


@dataclass(frozen=True)
class Text:
    """Marks a type that a document holds as a string."""

    parse: Callable[[str], object]
    form: str  # its `format` in the JSON schema, and its entry in FORMS
    keeps_spaces: bool = False

    def __get_pydantic_core_schema__(
        self, _source: Any, _handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self._read,
            serialization=core_schema.plain_serializer_function_ser_schema(
                self._write, info_arg=True
            ),
        )

    def __get_pydantic_json_schema__(
        self, _schema: core_schema.CoreSchema, _handler: GetJsonSchemaHandler
    ) -> dict[str, object]:
        return {"type": "string", "format": self.form}

    def _read(self, value: object) -> object:
        if not isinstance(value, str):
            raise ValueError("must be text; in YAML, put it in quotes")
        if not value.isascii() and _SURROGATE.search(value):
            raise ValueError(BROKEN_TEXT)
        return self.parse(value if self.keeps_spaces else value.strip())

    @staticmethod
    def _write(value: object, info: SerializationInfo) -> str:
        if isinstance(value, SecretStr) and info.context == REVEAL_SECRETS:
            return value.get_secret_value()
        return prefix_text(value) if isinstance(value, IPNetwork) else str(value)


@dataclass(frozen=True)
class Device:
    kind: str  # linux, memif, pci or bond
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class Endpoint:
    host: IPAddress | str  # text is a host name
    port: int

    def __str__(self) -> str:
        return with_port(str(self.host), self.port)


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _interface_name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,14}", text):
        raise ValueError(
            f"{quote(text)} cannot name an interface: use 1 to 15 lower-case letters, digits"
            " and '-', starting with a letter"
        )
    if text in ("all", "default"):
        raise ValueError(f"Linux reserves the name '{text}': choose another")
    return text


def _free_name(text: str) -> str:
    if not 1 <= len(text) <= MAX_NAME_LENGTH:
        raise ValueError(f"must have 1 to {MAX_NAME_LENGTH} characters")
    if not text.isprintable() and any(unicodedata.category(c) == "Cc" for c in text):
        raise ValueError("must not hold a line break, a tab or another control character")
    return text


def _name_in_url(text: str) -> str:
    if text in (".", ".."):
        raise ValueError("cannot be only dots, which a URL would lose")
    return _free_name(text)


def _pem(text: str) -> str:
    text = text.removeprefix("\ufeff")
    if len(text) > MAX_PEM_LENGTH or not text.isascii():
        raise ValueError(f"must be PEM text of at most {MAX_PEM_LENGTH:,} characters")
    return text.replace("\r\n", "\n")


def _without_key(text: str) -> str:
    if "PRIVATE KEY" in text:
        raise ValueError("holds a private key: move that to `private_key`, where it stays secret")
    return text


def _certificate(text: str) -> str:
    return _pem_among_words(_without_key(text))


def _pem_among_words(text: str) -> str:
    """OpenSSL puts names, in any script, before each block."""
    return _pem(re.sub(r"[^\x00-\x7f]", " ", text.removeprefix("\ufeff")))


def _ike_certificates(text: str) -> str:
    return plain_chain(_pem_among_words(_without_key(text)))


def _ike_key(text: str) -> SecretStr:
    return SecretStr(plain_key(_pem_among_words(text)))


def _psk(text: str) -> SecretStr:
    if not text.strip() or len(text) > MAX_PSK_LENGTH:
        raise ValueError(f"must have 1 to {MAX_PSK_LENGTH:,} characters, and not only spaces")
    if any(unicodedata.category(c) == "Cc" for c in text):
        raise ValueError(
            "holds a line break, a tab or another control character; in YAML, put it on one line,"
            " in single quotes"
        )
    return SecretStr(text)


def _device(text: str) -> Device:
    kind, _, name = text.partition(":")
    name = name.strip()
    if kind == "linux":
        if not (name.isprintable() and re.fullmatch(r"[^\s/:]+", name) and len(name.encode()) < 16):
            raise ValueError(f"{quote(name)} is not the name of a Linux device; see `ip link`")
    elif kind == "memif":
        if not (name.isprintable() and name.startswith("/")) or name.endswith("/"):
            raise ValueError("needs the socket's absolute path, as in memif:/run/lan.sock")
        name = os.path.normpath(name)
        if len(name.encode()) > MAX_SOCKET_PATH_BYTES:
            raise ValueError(f"a socket's path has at most {MAX_SOCKET_PATH_BYTES} bytes")
    elif kind == "pci":
        name = name.lower()
        if not re.fullmatch(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]", name):
            raise ValueError("needs a whole PCI address, as in pci:0000:3b:00.0")
    elif kind == "bond":
        name = _interface_name(name)
    else:
        raise ValueError(
            f"{quote(text)} must start with linux:, memif:, pci: or bond:, as in linux:eth1"
        )
    return Device(kind, name)


def _without_scope(text: str) -> str:
    if "%" in text:
        raise ValueError
    return text


def _require_unicast(address: IPAddress) -> None:
    if address.is_multicast or address.is_unspecified or address == _BROADCAST:
        raise ValueError(f"{address} is not the address of one host")


def _packed(text: str) -> bytes:
    """Many times faster than `ipaddress`, which matters with thousands of peers."""
    try:
        return socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except OSError:
        raise ValueError from None


def _address(text: str) -> IPAddress:
    try:
        address = ipaddress.ip_address(_packed(text))
    except ValueError:
        raise ValueError(f"{quote(text)} is not an IP address, such as 192.0.2.254") from None
    _require_unicast(address)
    return address


def _prefix(text: str) -> IPNetwork:
    family = ipaddress.IPv6Network if ":" in text else ipaddress.IPv4Network
    address, slash, length = text.partition("/")
    try:
        return family((_packed(address), length) if slash else _packed(address), strict=False)
    except ValueError:
        raise ValueError(f"{quote(text)} is not a prefix, such as 10.2.0.0/16 or ::/0") from None


def _tunnel_address(text: str) -> IPInterface:
    try:
        address = ipaddress.ip_interface(_without_scope(text))
    except ValueError:
        raise ValueError(
            f"{quote(text)} is not an address with its prefix length, such as 10.1.0.1/24"
        ) from None
    _require_unicast(address.ip)
    if address.ip.is_loopback:
        raise ValueError(f"{address.ip} is a loopback address")
    if address.network.prefixlen == 0:
        raise ValueError(
            f"{address} would make every address a neighbour: give its subnet's length"
        )
    return address


def _port_address(text: str) -> IPInterface:
    address = _tunnel_address(text)
    if "/" not in text:
        usual = 24 if address.version == 4 else 64
        raise ValueError(f"{address.ip} needs its prefix length, as in {address.ip}/{usual}")
    if is_subnet_edge(address.ip, address.network):
        raise ValueError(f"{address} is its subnet's network or broadcast address, not a host's")
    return address


def is_subnet_edge(address: IPAddress, subnet: IPNetwork) -> bool:
    edges = (subnet.network_address, subnet.broadcast_address)
    return subnet.version == 4 and subnet.prefixlen < 31 and address in edges


def prefix_text(prefix: IPNetwork) -> str:
    """Many times faster than `str`."""
    family = socket.AF_INET if prefix.version == 4 else socket.AF_INET6
    return f"{socket.inet_ntop(family, prefix.network_address.packed)}/{prefix.prefixlen}"


def _host(text: str) -> IPAddress | str:
    if ":" in text or re.fullmatch(r"[\d.]+", text):
        return _address(text)
    try:
        name = text.encode("idna").decode().lower()
    except UnicodeError:
        name = ""
    if len(name) > 254 or not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", name):
        raise ValueError(f"{quote(text)} is neither an IP address nor a host name")
    return name


def _host_name(text: str) -> str:
    if not re.fullmatch(r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)", text):
        raise ValueError(
            f"{quote(text)} cannot name a host: use 1 to 63 letters, digits and inner '-', with no"
            " domain"
        )
    return text.lower()


def _mac(text: str) -> str:
    digits = re.sub(r"[-:.]", "", text)
    if not re.fullmatch(r"[0-9A-Fa-f]{12}", digits):
        raise ValueError(f"{quote(text)} is not a MAC address, such as 3c:fd:fe:00:00:01")
    return bytes.fromhex(digits).hex(":")


def _ssh_key(text: str) -> str:
    if "PRIVATE KEY" in text:
        raise ValueError("is a private key: give the public one, from the file that ends in .pub")
    line = " ".join(text.removeprefix("\ufeff").split())
    try:
        if len(text) > MAX_SSH_KEY_LENGTH or "\n" in text or not line.isprintable():
            raise ValueError
        load_ssh_public_key(line.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError(
            "is not one SSH public key on one line, as in `ssh-ed25519 AAAA... comment`"
        ) from None
    return line


def _endpoint(text: str) -> Endpoint:
    match = re.fullmatch(r"(?:\[([^]]{1,60})]|([^:]{1,254})):([0-9]{1,9})", text)
    if not match:
        raise ValueError(
            f"{quote(text)} must be a host and a port, as in vpn.example.net:51820,"
            " 192.0.2.2:51820 or [2001:db8::2]:51820"
        )
    port = int(match[3])
    if not 1 <= port <= 65535:
        raise ValueError(f"the port must be from 1 to 65535, not {port}")
    host = _address(match[1]) if match[1] else _host(match[2])
    if isinstance(host, ipaddress.IPv6Address) and host.ipv4_mapped:
        host = host.ipv4_mapped
    return Endpoint(host, port)


def _public_key(text: str) -> str:
    key = parse_key(text)
    if not key.strip("A="):
        raise ValueError("is all zeros, which is no one's public key")
    return key


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    return value


Number = Annotated[int, BeforeValidator(_refuse_boolean)]
InterfaceName = Annotated[str, Text(_interface_name, "interface-name")]
FreeName = Annotated[str, Text(_free_name, "name")]
Name = Annotated[str, Text(_name_in_url, "name")]
Certificate = Annotated[str, Text(_certificate, "pem")]
TlsKey = Annotated[SecretStr, Text(lambda text: SecretStr(_pem_among_words(text)), "secret-pem")]
DeviceName = Annotated[Device, Text(_device, "device")]
Address = Annotated[IPAddress, Text(_address, "address")]
Prefix = Annotated[IPNetwork, Text(_prefix, "prefix")]
PortAddress = Annotated[IPInterface, Text(_port_address, "address-with-length")]
TunnelAddress = Annotated[IPInterface, Text(_tunnel_address, "address-with-length")]
Host = Annotated[IPAddress | str, Text(_host, "host")]
HostName = Annotated[str, Text(_host_name, "host-name")]
Mac = Annotated[str, Text(_mac, "mac")]
SshKey = Annotated[str, Text(_ssh_key, "ssh-key")]
HostAndPort = Annotated[Endpoint, Text(_endpoint, "endpoint")]
PublicKey = Annotated[str, Text(_public_key, "public-key")]
SecretKey = Annotated[SecretStr, Text(lambda text: SecretStr(parse_key(text)), "secret-key")]
Secret = Annotated[SecretStr, Text(_psk, "secret", keeps_spaces=True)]
IkeCertificates = Annotated[str, Text(_ike_certificates, "pem")]
IkeKey = Annotated[SecretStr, Text(_ike_key, "secret-pem")]
