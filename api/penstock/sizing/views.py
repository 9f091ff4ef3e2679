"""The question and the answer, as the API and `penstock plan` have them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from penstock.hardware.costs.calibration import BackEnd

SMALLEST_SIZE, USUAL_SIZE, LARGEST_SIZE = 20, 1420, 9000
MOST_CORES = 64

Size = Annotated[int, Field(ge=SMALLEST_SIZE, le=LARGEST_SIZE)]
Limit = Literal["cores", "rx", "classify", "tx", "card", "pcie", "line"]


class Server(BaseModel):
    """One that is not at hand, with NICs that DPDK drives, in `auto` mode."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    cores: int = Field(default=1, ge=1, le=MOST_CORES, description="Physical cores for packets.")
    l3_cores: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="How many cores share an L3 cache: 8 in most EPYCs; else all.",
    )
    ghz: float = Field(default=2.5, ge=0.5, le=10, description="Their nominal clock.")
    crypto: BackEnd = Field(default="avx512", description="The best back end that they can run.")
    line_gbps: float | None = Field(None, ge=0.01, le=1600, description="Of each port's line.")
    pcie_gbps: float | None = Field(
        None, ge=1, le=2000, description="Of each NIC's slot; 63 for PCIe 3 x8."
    )
    card_mpps: float | None = Field(
        None, ge=0.1, le=2000, description="The most that a NIC can do; 37 for an XL710."
    )


class DriverCost(BaseModel):
    """What the ports' drivers take to receive one packet and send it."""

    source: Literal["measured", "calibrated", "assumed"] = Field(
        description="Measured on the gateway's traffic; calibrated, for `memif:` ports; or neither."
    )
    ns: float = Field(description="Nanoseconds.")
    measured_at: datetime | None = Field(description="When that traffic last ran.")
    measured_mpps: float | None = Field(description="Its rate.")
    measured_size: int | None = Field(description="Its mean size of packet.")


class Rate(BaseModel):
    mpps: float = Field(description="Millions of packets a second.")
    gbps: float = Field(description="Of the inner packets.")
    limit: Limit = Field(description="What bounds it: all cores, a serial stage, or hardware.")
    limits: dict[Limit, float] = Field(description="The Mpps that each would allow.")
    driver: DriverCost = Field(description="The drivers' cost that the rate rests on.")


class Need(BaseModel):
    """Packet cores to encrypt enough for an outside line; null if no number of them would do."""

    line_gbps: int = Field(description="The line's speed.")
    mpps: float = Field(description="What fills it.")
    one_tunnel: int | None = Field(description="Even for one flow, in `single` or `pipeline`.")
    many_tunnels: int | None = Field(description="With traffic that `rss` can spread.")


class Forecast(Rate):
    """Of encrypting for one WireGuard tunnel, with nothing coming the other way."""

    size: int = Field(description="Bytes of an inner packet.")
    sodium_mpps: float = Field(description="Bare libsodium's rate on one core, at that size.")
    opening: Rate = Field(description="The other direction, likewise alone.")
    crypto: BackEnd = Field(description="The back end.")
    placement: str = Field(description="Which stages run on which cores.")
    needs: list[Need] = Field(description="For 10, 40 and 100 Gbit/s.")
    measured_cores: int = Field(description="Any figure for more cores is a projection.")
    is_projection: bool = Field(description="Whether `mpps` rests on more than was measured.")
    summary: str = Field(description="The rate and its limit, in a sentence.")
    notes: list[str] = Field(description="What was measured, and what assumed.")
