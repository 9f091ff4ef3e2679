import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { count, plural, shortList } from "../format";
import { type HealthItem, isProblem, TONES, troubleOf } from "../health/health";
import type { Tunnel } from "../tunnels/TunnelTable";
import { Stat, type Tone } from "../ui/Bits";

type Status = Schemas["Status"];

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

const toned = (text: string, tone?: Tone): ReactNode =>
  tone ? <span className={`toned ${tone}`}>{text}</span> : text;

const toneOfWorst = (items: HealthItem[]) => items[0] && TONES[items[0].severity];

function condition({ healthy, health }: Status): ReactNode {
  if (!healthy) return toned("Not running", "bad");
  const problems = health.filter(isProblem);
  if (problems.some((item) => item.severity === "critical" && item.affects_traffic))
    return toned("Traffic is failing", "bad");
  return problems.length ? toned("Needs attention", toneOfWorst(problems)) : "Healthy";
}

export function GatewayStat({ status, isKnown }: { status: Status; isKnown: boolean }) {
  return (
    <Stat
      label="Gateway"
      value={isKnown ? condition(status) : "Unknown"}
      note={`v${status.version}, revision ${status.revision}`}
    />
  );
}

export function TunnelsUp({ status, tunnels }: { status: Status; tunnels?: Tunnel[] }) {
  if (!tunnels) return <Stat label="Tunnels up" value="–" />;
  const wireguard = tunnels.filter((tunnel) => tunnel.enabled).map((tunnel) => tunnel.state);
  const ipsec = status.ipsec.filter((tunnel) => tunnel.reason !== "disabled");
  const ipsecUp = ipsec.filter((tunnel) => tunnel.up);
  const up = [...wireguard.filter((tunnel) => tunnel.peers_up), ...ipsecUp];
  const degraded = up.filter(({ name }) => troubleOf(status.health, name)).length;
  const disabled = tunnels.length + status.ipsec.length - wireguard.length - ipsec.length;
  const peersUp = sum(wireguard.map((tunnel) => tunnel.peers_up));
  const peers = sum(wireguard.map((tunnel) => tunnel.peers));
  const notes = [
    degraded && `${count(degraded)} degraded`,
    wireguard.length && `${count(peersUp)} of ${plural(peers, "peer")}`,
    ipsec.length && `${count(ipsecUp.length)} of ${count(ipsec.length)} IPsec`,
    disabled && `${count(disabled)} disabled`,
  ];
  return (
    <Stat
      label="Tunnels up"
      value={toned(
        `${count(up.length)} of ${count(wireguard.length + ipsec.length)}`,
        toneOfWorst(status.health.filter((item) => item.tunnels.length)),
      )}
      note={notes.filter(Boolean).join(", ")}
    />
  );
}

export function LinksUp({ ports }: { ports: Status["ports"] }) {
  const names = (some: typeof ports) =>
    shortList(
      some.map((port) => port.name),
      4,
    );
  const down = ports.filter((port) => !port.link_up);
  const up = `${count(ports.length - down.length)} of ${count(ports.length)}`;
  return (
    <Stat
      label="Links up"
      value={toned(up, down.length ? "bad" : undefined)}
      note={down.length ? `Down: ${names(down)}` : ports.length > 0 && names(ports)}
    />
  );
}
