"""The far end that Penstock must get along with: an unmodified strongSwan.

Its ESP is kernel-libipsec's, which needs none in the kernel, but speaks only in UDP and has no
extended sequence numbers.
"""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lab import addresses, build
from lab.certificates import Credentials
from lab.ipsec import IpsecTunnel
from lab.namespace import Namespace, run
from lab.process import Process
from lab.wait import PATIENCE, wait_for

CRYPTO_PLUGINS = "random nonce openssl pem pkcs1 pkcs8 x509 pubkey"
DEVICE = "ipsec0"

Section = dict[str, Any]


def conf_text(section: Mapping[str, Any], indent: str = "") -> str:
    """In the syntax of strongswan.conf and swanctl.conf. A value of None is left out."""
    text = ""
    for name, value in section.items():
        if isinstance(value, Mapping):
            text += f"{indent}{name} {{\n{conf_text(value, indent + '  ')}{indent}}}\n"
        elif value is not None:
            text += f'{indent}{name} = "{", ".join(value) if isinstance(value, list) else value}"\n'
    return text


def parse_pretty(text: str) -> list[Section]:
    """The messages that `swanctl --pretty` prints."""
    messages: list[Section] = []
    within: list[Any] = []
    for line in map(str.strip, text.splitlines()):
        if line in ("}", "]"):
            within.pop()
        elif not within:
            messages.append({})
            within.append(messages[-1])
        elif isinstance(within[-1], list):
            within[-1].append(line)
        elif line.endswith(" {"):
            within.append(within[-1].setdefault(line.removesuffix(" {"), {}))
        elif line.endswith(" = ["):
            within.append(within[-1].setdefault(line.removesuffix(" = ["), []))
        else:
            name, _, value = line.partition(" =")
            within[-1][name] = value.strip()
    return messages


@dataclass
class Connection:
    """The far end's side of a tunnel. It only answers, until it is told to `initiate`."""

    far: "StrongSwan" = field(repr=False)
    tunnel: IpsecTunnel
    address: str  # its own, which differs from `tunnel.remote` behind a NAT
    ike: Section = field(default_factory=dict)  # further settings of swanctl.conf
    child: Section = field(default_factory=dict)
    psk: str | None = None  # if not the gateway's
    psk_owner: str | None = None  # if not its own identity

    @property
    def name(self) -> str:
        return self.tunnel.name

    @property
    def host(self) -> addresses.Dual:
        return self.tunnel.host

    def section(self) -> Section:
        entry = self.tunnel.document()
        child = {
            "local_ts": entry["remote_subnets"],
            "remote_ts": entry["local_subnets"],
            "esp_proposals": "aes128gcm16",
        }
        return {
            "version": 2,
            "local_addrs": self.address,
            "remote_addrs": self.tunnel.local,
            "proposals": "aes128gcm16-prfsha256-ecp256",
            "mobike": "no",
            "local": {"auth": "psk", "id": self.own_id()},
            "remote": {"auth": "psk", "id": entry.get("local_id", self.tunnel.local)},
            "children": {self.name: child | self.child},
        } | self.ike

    def own_id(self) -> str:
        default = self.tunnel.settings.get("remote_id") or self.tunnel.remote
        return str(self.ike.get("local", {}).get("id", default))

    def secret(self) -> Section:
        key = (self.psk or self.tunnel.psk).encode()
        return {"id": self.psk_owner or self.own_id(), "secret": f"0x{key.hex()}"}

    def use_certificates(
        self, gateways: Credentials, own: Credentials, authority: Credentials
    ) -> None:
        """At both ends, in place of the pre-shared key. Both trust that authority."""
        self.tunnel.settings |= {
            "psk": None,
            "certificate": gateways.pem,
            "private_key": gateways.key_pem,
            "remote_ca": authority.pem,
        }
        file = f"{self.name}.pem"
        for folder, text in (
            ("x509", own.pem),
            ("private", own.key_pem),
            ("x509ca", authority.pem),
        ):
            (self.far.folder / folder / file).write_text(text)
        subject = gateways.certificate.subject.rfc4514_string()
        self.ike["local"] = {"auth": "pubkey", "id": self.tunnel.remote, "certs": file}
        self.ike["remote"] = {"auth": "pubkey", "id": subject, "cacerts": file}

    def initiate(self, *, check: bool = True) -> str:
        """Returns strongSwan's log of the attempt, when that has ended."""
        return self.far.swanctl(
            "--initiate", "--child", self.name, "--timeout", int(PATIENCE), check=check
        )

    def rekey(self, kind: Literal["ike", "child"]) -> None:
        """Only begins it."""
        self.far.swanctl("--rekey", f"--{kind}", self.name)

    def ike_sas(self) -> list[Section]:
        """Those that are established."""
        listed = parse_pretty(self.far.swanctl("--list-sas", "--pretty", "--ike", self.name))
        return [sa for each in listed for sa in each.values() if sa["state"] == "ESTABLISHED"]

    def child_sas(self) -> list[Section]:
        """Those that are in use, the newest last."""
        children = [child for sa in self.ike_sas() for child in sa["child-sas"].values()]
        installed = [child for child in children if child["state"] == "INSTALLED"]
        return sorted(installed, key=lambda child: int(child["uniqueid"]))


class StrongSwan:
    """Runs in a namespace of its own, which also stands for the networks behind it."""

    process: Process

    def __init__(self, namespace: Namespace, folder: Path) -> None:
        self.namespace = namespace
        self.folder = folder  # in place of /etc/swanctl
        self.connections: list[Connection] = []
        self.settings: Section = {}  # further ones of strongswan.conf, below `charon`
        self._runs: list[Process] = []
        self._socket = folder / "vici"
        self._env = {
            "STRONGSWAN_CONF": str(folder / "strongswan.conf"),
            "SWANCTL_DIR": str(folder),
        }
        for name in ("x509", "x509ca", "private"):
            (folder / name).mkdir(parents=True)

    def add(self, tunnel: IpsecTunnel, address: str) -> Connection:
        """After `start`, it needs a `load`."""
        self.namespace.add_addresses("lo", *tunnel.host.alone())
        self.connections.append(Connection(self, tunnel, address))
        return self.connections[-1]

    def start(self) -> None:
        charon = {
            "load": f"{CRYPTO_PLUGINS} kdf kernel-libipsec kernel-netlink socket-default vici",
            "retransmit_timeout": 1,
            "retransmit_base": 1.2,
            "retransmit_tries": 10,
            "filelog": {"stderr": {"default": 1, "ike_name": "yes", "time_format": "%T"}},
        }
        plugins = {"vici": {"socket": f"unix://{self._socket}"}} | self.settings.get("plugins", {})
        charon_settings = charon | self.settings | {"plugins": plugins}
        settings = {"charon": charon_settings, "swanctl": {"load": CRYPTO_PLUGINS}}
        Path(self._env["STRONGSWAN_CONF"]).write_text(conf_text(settings))
        self._socket.unlink(missing_ok=True)
        # The place of its pid file is compiled in. `ip netns exec` keeps the mount private.
        self.process = self.namespace.spawn(
            "sh", "-c", 'mount -t tmpfs run /run && exec "$0"', build.CHARON, env=self._env
        )
        self._runs.append(self.process)

        def listening() -> bool:
            self.process.require_running()
            return "worker threads" in self.process.output()

        wait_for(listening, "strongSwan to start")
        if "kernel-libipsec" in self.settings.get("load", charon["load"]):
            self.namespace.ip(*(f"route add {to} dev {DEVICE}" for to in addresses.PRIVATE.both()))
        self.load()

    def load(self, text: str | None = None) -> None:
        """Replaces swanctl.conf with this text, or with that of `connections`."""
        own = {
            "connections": {each.name: each.section() for each in self.connections},
            "secrets": {f"ike-{each.name}": each.secret() for each in self.connections},
        }
        (self.folder / "swanctl.conf").write_text(text or conf_text(own))
        self.swanctl("--load-all", "--noprompt")

    def swanctl(self, *arguments: object, check: bool = True) -> str:
        env = (f"{name}={value}" for name, value in self._env.items())
        command = ("env", *env, build.SWANCTL, *arguments, "--uri", f"unix://{self._socket}")
        return run(*command, check=check).stdout

    def kill(self) -> None:
        """As in a power cut: the gateway is told nothing."""
        self.process.stop(signal.SIGKILL)

    def output(self) -> str:
        return "".join(each.output() for each in self._runs)
