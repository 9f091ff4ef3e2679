"""Has libpcap compile a capture filter, in the process of `penstock-filter`."""

import re
import struct
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from penstock.config.problems import ConfigError, Problem
from penstock.errors import UnavailableError

LONGEST_FILTER = 1_000
_MOST_INSTRUCTIONS = 1_024
_PATIENCE_SECONDS = 20  # it limits its own CPU time to much less
_INSTRUCTION = struct.Struct("<HBBi")  # struct bpf_insn
_JUMP, _MATCH_NOTHING = 0x05, _INSTRUCTION.pack(0x06, 0, 0, 0)
_REFUSED, _BROKEN = 1, 2
_MATCHES_NOTHING = "expression rejects all packets"
_ETHERNET_BYTES = re.compile(r"\bether\s*\[")
_TOO_COMPLEX = "is too complex to run on every packet: use fewer terms"

Kind = Literal["port", "tunnel"]


class _FilterError(ConfigError):
    def __init__(self, cause: str) -> None:
        super().__init__([Problem(("filter",), cause)])
        self.cause = cause


def compile_filter(compiler: Path, text: str, kinds: Collection[Kind]) -> dict[Kind, bytes]:
    """A program for each kind of interface: a port has Ethernet frames, a tunnel IP packets."""
    if not (text.isascii() and "".join(text.split()).isprintable()):
        raise _FilterError("may hold only printable ASCII: type any quotes and dashes again")
    # Also for tunnels alone, so that a mistake is not put down to their lack of Ethernet.
    programs: dict[Kind, bytes] = {"port": _compile(compiler, text, "ethernet")}
    if "tunnel" in kinds:
        if _ETHERNET_BYTES.search(text):  # libpcap would take the IP header's instead
            raise _FilterError("a tunnel has no Ethernet header: ether[...] is for ports alone")
        try:
            programs["tunnel"] = _compile(compiler, text, "ip")
        except _FilterError as error:
            if error.cause != _MATCHES_NOTHING or "port" not in kinds:
                raise _FilterError(f"a tunnel has no Ethernet header: {error.cause}") from None
            programs["tunnel"] = _MATCH_NOTHING  # as `arp` is meant for the ports
    return {kind: programs[kind] for kind in kinds}


def refuse_vlan_terms(text: str) -> None:
    """For ports that all have a VLAN, where such a filter would silently match nothing."""
    if re.search(r"\bvlan\b", text):
        raise _FilterError("a VLAN port's frames are captured without their tag: leave out vlan")


def _compile(compiler: Path, text: str, link: str) -> bytes:
    try:
        result = subprocess.run(
            [compiler, link],
            input=text.encode(),
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise _FilterError(_TOO_COMPLEX) from None
    except OSError:
        raise UnavailableError(f"{compiler.name} is not installed beside penstockd.") from None
    if result.returncode == _BROKEN:
        raise UnavailableError(f"{result.stderr.decode(errors='replace').strip()}.")
    if result.returncode == _REFUSED:
        reason = result.stdout.decode(errors="replace")
        is_name = reason.startswith(("unknown host", "unknown ether host", "unknown network"))
        raise _FilterError(reason + ": names are not looked up, so give an address" * is_name)
    if result.returncode or len(result.stdout) > _MOST_INSTRUCTIONS * _INSTRUCTION.size:
        raise _FilterError(_TOO_COMPLEX)
    if any(code == _JUMP and k < 0 for code, *_, k in _INSTRUCTION.iter_unpack(result.stdout)):
        raise _FilterError("protochain needs a loop, which could hold up traffic: use proto")
    return result.stdout
