import type { Schemas } from "../api/client";
import { TONES, troubleOf, useHealth } from "../health/health";
import { Badge, type Tone } from "../ui/Bits";

/** Of a WireGuard peer or an IPsec tunnel. */
type State = Pick<Schemas["ShownPeer"]["state"] | Schemas["IpsecSummary"], "reason" | "away">;

const REASONS: Record<NonNullable<State["reason"]>, [string, Tone]> = {
  disabled: ["Disabled", "plain"],
  waiting: ["Waiting for it to initiate", "plain"],
  idle: ["Idle", "plain"],
  connecting: ["Connecting", "plain"],
  dataplane_down: ["Dataplane down", "bad"],
  ike_down: ["strongSwan down", "bad"],
  name_not_resolved: ["Name not resolved", "bad"],
  no_route: ["No route", "bad"],
  no_neighbour: ["No ARP reply", "bad"],
  no_reply: ["No reply", "bad"],
  unknown_key: ["Unknown key", "bad"],
  handshake_refused: ["Handshake refused", "bad"],
  stale_clock: ["Stale clock", "bad"],
  source_not_allowed: ["Source not allowed", "warn"],
  no_common_proposal: ["No common proposal", "bad"],
  wrong_key: ["Wrong key", "bad"],
  wrong_identity: ["Wrong identity", "bad"],
  bad_certificate: ["Bad certificate", "bad"],
  subnets_differ: ["Traffic selectors differ", "bad"],
  refused: ["Refused", "bad"],
};

function lookOf({ reason, away }: State): [string, Tone] {
  if (away) return ["Away", "plain"];
  return reason ? REASONS[reason] : ["Up", "good"];
}

export const toneOf = (state: State) => lookOf(state)[1];

/** It has keys, which does not say that traffic passes. */
function IpsecUpBadge({ name }: { name: string }) {
  const trouble = troubleOf(useHealth(), name);
  return (
    <Badge tone={trouble ? TONES[trouble.severity] : "good"}>{trouble ? "Degraded" : "Up"}</Badge>
  );
}

export function StateBadge({ state }: { state: State & { name?: string } }) {
  if (!state.reason && state.name) return <IpsecUpBadge name={state.name} />;
  return <Badge tone={toneOf(state)}>{lookOf(state)[0]}</Badge>;
}
