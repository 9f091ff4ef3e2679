"""What the agent notes of a dataplane, so that the next agent can adopt it or clear up after it."""

import os
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from penstock.hardware.placement import Placement
from penstock.host.devices import Claim
from penstock.host.tuntap import DeviceLink
from penstock.state import write_private


class Record(BaseModel):
    """Each thing is noted before it is made."""

    pid: int
    birth: str | None
    namespace: int
    footing: dict[str, Any]
    placement: Placement
    slot: int
    devices: list[str]  # the `linux:` ones, by Linux's names
    # These two are stored under the keys that every release reads.
    links: dict[str, DeviceLink] = Field(  # each device's own MTU and MAC, by the footing's names
        validation_alias=AliasChoices("links", "ports"), serialization_alias="ports"
    )
    tuntaps: set[str] = Field(
        validation_alias=AliasChoices("tuntaps", "twins"), serialization_alias="twins"
    )
    sockets: set[Path]
    claims: dict[str, Claim] = {}
    filtered: set[str] = set()  # the devices that have an ingress filter
    indexes: dict[str, int] = {}  # of the TAP and TUN interfaces, noted after they are made
    outline: dict[str, Any] = {}  # of the document by whose names `indexes` goes

    def store(self, path: Path) -> None:
        write_private(path, self.model_dump_json(by_alias=True))


def this_namespace() -> int:
    return os.stat("/proc/self/ns/net").st_ino


def read_record(path: Path) -> Record | None:
    try:
        return Record.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
