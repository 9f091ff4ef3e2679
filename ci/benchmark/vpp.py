"""VPP's WireGuard and ESP over memif, on one core, with each crypto engine that may be fastest."""

import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmark.esp import Sa, SaPair
from benchmark.figures import UnavailableError
from benchmark.generator import ESP_CIPHER, Cores, Plan, Running
from benchmark.topology import PORTS, RIG_WAN, TUNNEL_NET
from lab import addresses
from lab.bench import Bench
from lab.keys import text
from lab.namespace import run
from lab.wait import PATIENCE, wait_for

ENGINES = ("ipsecmb", "native")  # the second has no ChaCha20
_SALT_BYTES = 4


def _program() -> Path:
    if not (found := shutil.which("vpp")):
        raise UnavailableError("there is no `vpp` on PATH.")
    return Path(found)


def description() -> str:
    version = run(_program(), "--version").stdout.partition(" built")[0].strip()
    return f"{version}; one thread, synchronous; in each case the faster of {' and '.join(ENGINES)}"


def _startup(bench: Bench, plan: Plan, core: int) -> str:
    # Without hugepages a buffer must fit a small page, so a jumbo frame is a chain.
    return f"""
        unix {{ nodaemon runtime-dir {bench.folder} cli-listen {bench.folder}/cli.sock }}
        api-segment {{ prefix penstock-{bench.tag} }}
        cpu {{ main-core {core} }}
        buffers {{
            page-size default
            buffers-per-numa 32768
            default data-size {3584 if plan.port_mtu > 1500 else 2048}
        }}
        plugins {{
            plugin default {{ disable }}
            plugin memif_plugin.so {{ enable }}
            plugin wireguard_plugin.so {{ {"disable" if plan.is_esp else "enable"} }}
        }}
    """


def _ports(folder: Path) -> Iterator[str]:
    for number, (port, (_, own)) in enumerate(PORTS.items(), 1):
        yield f"create memif socket id {number} filename {folder}/{port}.sock"
        yield f"create interface memif id 0 socket-id {number} master"
        yield f"set interface ip address memif{number}/0 {own[4]}/24"
        yield f"set interface state memif{number}/0 up"
        yield f"set interface rx-mode memif{number}/0 polling"


def _wireguard(plan: Plan, engine: str) -> Iterator[str]:
    yield f"set crypto handler chacha20-poly1305 {engine} both"
    yield (
        f"wireguard create listen-port {addresses.LISTEN_PORT}"
        f" private-key {text(plan.keys.private)} src {addresses.GATEWAY_WAN[4]}"
    )
    yield f"set interface ip address wg0 {addresses.GATEWAY_TUNNEL[4]}/24"
    yield "set interface state wg0 up"
    for number, (keys, prefix) in enumerate(plan.prefixes()):
        yield (
            f"wireguard peer add wg0 public-key {text(keys.public)} endpoint {RIG_WAN}"
            f" allowed-ip {prefix} dst-port {addresses.LISTEN_PORT + number}"
        )
        yield f"ip route add {prefix} via {prefix.partition('/')[0]} wg0"


def _sa(number: int, sa: Sa, more: str) -> str:
    key, salt = sa.key[:-_SALT_BYTES], sa.key[-_SALT_BYTES:]
    return (
        f"ipsec sa add {number} spi {sa.spi} esp crypto-alg aes-gcm-128 crypto-key {key.hex()}"
        f" salt 0x{salt.hex()} {more}"
    )


def _esp(sas: SaPair, engine: str) -> Iterator[str]:
    """A protected `ipsec` interface needs no policy look-up, and is faster than an `ipip` one."""
    own = addresses.GATEWAY_WAN[4]
    yield f"set crypto handler all {engine} both"  # naming one algorithm misses its variants
    yield _sa(1, sas.inbound, f"tunnel src {RIG_WAN} dst {own} inbound use-anti-replay")
    yield _sa(2, sas.outbound, f"tunnel src {own} dst {RIG_WAN}")
    yield "ipsec itf create"
    yield "ipsec tunnel protect ipsec0 sa-in 1 sa-out 2"
    yield f"set interface ip address ipsec0 {addresses.GATEWAY_TUNNEL[4]}/24"
    yield "set interface state ipsec0 up"
    yield f"ip route add {TUNNEL_NET} via ipsec0"


def _has_taken(plan: Plan, engine: str, ask: Callable[[str], str]) -> bool:
    """`exec` does not tell which of its commands failed."""
    cipher = "aes-128-gcm-icv16-aad8" if plan.is_esp else "chacha20-poly1305"
    handlers = [line for line in ask("show crypto handlers").splitlines() if cipher in line]
    # The first star is for packets in one buffer.
    if not handlers or not handlers[0].partition("*")[0].endswith(engine):
        return False
    if plan.is_esp:
        return "anti-replay" in ask("show ipsec protect")
    return ask("show wireguard peer").count(" endpoint:") == len(plan.peers)


class Vpp:
    def __init__(self, engine: str) -> None:
        self.name = f"VPP, {engine}"
        self._engine = engine

    def serves(self, plan: Plan) -> bool:
        return plan.is_esp or self._engine == ENGINES[0]

    @contextmanager
    def running(self, plan: Plan, cores: Cores) -> Iterator[Running]:
        program, engine = _program(), self._engine
        sas = None
        if plan.is_esp:
            sas = SaPair(ESP_CIPHER, Sa.fresh(ESP_CIPHER, 1001), Sa.fresh(ESP_CIPHER, 1002))
        with Bench() as bench:
            folder = bench.folder
            for segment in ("global_vm", "vpe-api"):  # which a VPP that is killed leaves behind
                bench.callback(
                    Path("/dev/shm", f"penstock-{bench.tag}-{segment}").unlink, missing_ok=True
                )
            (folder / "startup.conf").write_text(_startup(bench, plan, cores.gateway))
            commands = *_ports(folder), *(_esp(sas, engine) if sas else _wireguard(plan, engine))
            (folder / "commands").write_text("\n".join(commands) + "\n")
            process = bench.namespace("vpp").spawn(program, "-c", folder / "startup.conf")
            control = program.with_name("vppctl"), "-s", folder / "cli.sock"

            def answers() -> bool:
                process.require_running()
                return run(*control, "show version", check=False).returncode == 0

            wait_for(answers, "VPP to start", 2 * PATIENCE)
            said = run(*control, f"exec {folder}/commands").stdout
            if not _has_taken(plan, engine, lambda query: run(*control, query).stdout):
                said += process.output()
                raise ChildProcessError(f"VPP refused its configuration: {said[-500:]}")
            yield Running(f"{folder}/lan.sock", f"{folder}/wan.sock", sas=sas)
            process.stop(signal.SIGKILL)  # it may crash or hang once its memif client has left
