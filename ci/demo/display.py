"""What the demo prints. Every figure comes from the running gateway."""

import shlex
import time
from dataclasses import dataclass

from demo.scenery import Login
from lab import build
from lab.addresses import GATEWAY_WAN, HOST, wan
from lab.site import Site
from lab.stock import StockPeer
from lab.strongswan import Connection
from penstock.cli.panel import bit_rate, duration, sections
from penstock.cli.screen import Screen
from penstock.telemetry.rates import Rates, TrafficRates

COLUMNS = "{:>6}  {:<5}  {:>13}  {:>13}  {:>13}  {:>10}  {:>8}  {:>9}  {:>9}"
HEADINGS = (
    "time",
    "load",
    "encrypting",
    "decrypting",
    "IPsec",
    "packets/s",
    "drops/s",
    "99% under",
    "handshake",
)


@dataclass(frozen=True)
class View:
    second: int
    load: str
    rates: Rates
    wireguard: TrafficRates
    ipsec: TrafficRates
    mode: str
    crypto: str
    last_handshake: int

    def cells(self) -> tuple[str, ...]:
        """One for each of HEADINGS."""
        tunnels = self.wireguard, self.ipsec
        latency = self.rates.latency
        return (
            "{}:{:02}".format(*divmod(self.second, 60)),
            self.load,
            bit_rate(self.wireguard.tx_bits_per_second),
            bit_rate(self.wireguard.rx_bits_per_second),
            bit_rate(self.ipsec.tx_bits_per_second + self.ipsec.rx_bits_per_second),
            f"{sum(t.tx_packets_per_second + t.rx_packets_per_second for t in tunnels):,.0f}",
            f"{sum(self.rates.drops_per_second.values()):,.0f}",
            duration(latency.p99_us if latency else None),
            age(self.last_handshake),
        )

    def sections(self) -> list[list[str]]:
        clock, load, encrypting, decrypting, *_, handshake = self.cells()
        title = f"{clock:<9} {self.mode} mode, {self.crypto}, last handshake {handshake}"
        totals, *tables = sections(self.rates)
        wireguard = f"WireGuard encrypting {encrypting}, decrypting {decrypting} ({load})"
        ipsec = (
            f"IPsec     encrypting {bit_rate(self.ipsec.tx_bits_per_second)},"
            f" decrypting {bit_rate(self.ipsec.rx_bits_per_second)}"
        )
        return [[title, wireguard, ipsec, *totals], *tables]


def age(unix_time: int) -> str:
    return f"{max(int(time.time()) - unix_time, 0)} s ago" if unix_time else "none yet"


class Display:
    """On a terminal, a panel redrawn in place. Elsewhere a row a second, and the panel last."""

    def __init__(self) -> None:
        self._screen = Screen()
        self._latest: View | None = None

    def say(self, text: str) -> None:
        print(text, flush=True)

    def introduce(
        self, site: Site, far: StockPeer, cloud: Connection, login: Login, cycle_seconds: int
    ) -> None:
        url, token = site.gateway.url, site.gateway.api.token
        outside = wan(far.peer.number)[4]
        self.say(
            f"""
  iperf3 ------- {self._screen.bold("Penstock")} ===== WireGuard ===== wireguard-go ------- iperf3
  {HOST[4]:<15}{GATEWAY_WAN[4]:<31}{outside:<21}{far.host[4]}
                       \\======== IPsec ======= strongSwan --------- iperf3
  {"":<46}{cloud.address:<21}{cloud.host[4]}

  Web UI   {self._screen.bold(url)}
  Login    {login.name}
  Password {self._screen.bold(login.password)}
  Token    {token}
  Shell    export PENSTOCK_URL={url} PENSTOCK_TOKEN={token}
  API      curl -H "Authorization: Bearer $PENSTOCK_TOKEN" $PENSTOCK_URL/api/v1/status
  CLI      {shlex.quote(str(build.PENSTOCK))} top
  Tunnel   sudo wg show {site.tunnel.name}
  Capture  sudo ip netns exec {far.namespace.name} tcpdump -nc 20 -i eth0

WireGuard's load repeats every {cycle_seconds} s: TCP both ways, light traffic, a flood
of small packets that overloads the gateway, and quiet. IPsec's is light and
steady. The senders, the far ends and Linux's virtual cables share this machine
with the gateway, so the rate is not a benchmark. Ctrl-C removes it all.
"""
        )

    def update(self, view: View) -> None:
        if self._screen.redraws:
            self._screen.draw(view.sections())
        else:
            if not self._latest:
                self.say(COLUMNS.format(*HEADINGS))
            if view.second > (self._latest.second if self._latest else 0):
                self.say(COLUMNS.format(*view.cells()))
        self._latest = view

    def finish(self) -> None:
        if self._latest and not self._screen.redraws:
            self.say("")
            self._screen.draw(self._latest.sections())
