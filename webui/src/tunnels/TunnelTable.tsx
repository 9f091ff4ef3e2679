import type { ReactNode } from "react";
import { Link } from "wouter";

import type { Schemas } from "../api/client";
import { bytes, count, list } from "../format";
import { TONES, troubleOf, useHealth } from "../health/health";
import { Badge } from "../ui/Bits";
import { type Column, Table } from "../ui/Table";

export type Tunnel = Schemas["ShownTunnel"];

export function TunnelBadge({ tunnel }: { tunnel: Tunnel }) {
  const trouble = troubleOf(useHealth(), tunnel.name);
  if (!tunnel.enabled) return <Badge>Disabled</Badge>;
  if (!tunnel.state.peers) return <Badge>No peers</Badge>;
  const isUp = tunnel.state.peers_up > 0;
  if (trouble) return <Badge tone={TONES[trouble.severity]}>{isUp ? "Degraded" : "Down"}</Badge>;
  return isUp ? <Badge tone="good">Up</Badge> : <Badge>No sessions</Badge>;
}

export const trafficColumns: Column<{ state: { rx_bytes: number; tx_bytes: number } }>[] = [
  { title: "Received", look: "number", cell: ({ state }) => bytes(state.rx_bytes) },
  { title: "Sent", look: "number", cell: ({ state }) => bytes(state.tx_bytes) },
];

export function TunnelTable({ tunnels, empty }: { tunnels: Tunnel[]; empty: ReactNode }) {
  return (
    <Table
      label="WireGuard tunnels"
      rows={tunnels}
      empty={empty}
      columns={[
        { title: "Tunnel", cell: ({ name }) => <Link href={`/tunnels/${name}`}>{name}</Link> },
        { title: "State", cell: (tunnel) => <TunnelBadge tunnel={tunnel} /> },
        {
          title: "Peers up",
          look: "number",
          cell: ({ state }) => `${count(state.peers_up)} of ${count(state.peers)}`,
        },
        { title: "UDP port", look: "number", cell: (tunnel) => tunnel.listen_port },
        { title: "Addresses", look: "mono", cell: (tunnel) => list(tunnel.addresses) },
        ...trafficColumns,
      ]}
    />
  );
}
