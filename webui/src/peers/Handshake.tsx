import type { ReactNode } from "react";

import { ago } from "../format";
import { toneOf } from "../tunnels/state";
import { Notice } from "../ui/Bits";
import type { Peer } from "./peer";

/** The first handshake under new keys, as it arrives. */
export function Handshake({ state, next }: { state?: Peer["state"]; next?: ReactNode }) {
  return (
    <div role="status">
      {state?.up ? (
        <Notice tone="good" actions={next}>
          <b>Connected.</b> Handshake {ago(state.last_handshake)}, from {state.endpoint}.
        </Notice>
      ) : (
        <Notice actions={next}>
          <b>Waiting for the first handshake…</b> {state && toneOf(state) === "bad" && state.advice}
        </Notice>
      )}
    </div>
  );
}
