import { useState } from "react";

import { http, type Schemas } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { count, plural } from "../format";
import { Code } from "../ui/Bits";
import { Button } from "../ui/Button";
import { OnTrial } from "./OnTrial";
import type { Tunnel } from "./TunnelTable";

export function RotateTunnelKey({ tunnel, close }: { tunnel: Tunnel; close: () => void }) {
  const { name, state } = tunnel;
  const [rotated, setRotated] = useState<Schemas["NewTunnelKey"]>();
  const change = useChange();
  const rotate = () =>
    change(
      (terms) =>
        http.POST("/api/v1/wireguard/{tunnel}/new-key", {
          params: { ...terms, path: { tunnel: name } },
        }),
      { alwaysAsk: true },
    ).then(setRotated);

  if (!rotated) {
    return (
      <>
        <p>
          The tunnel gets a new key pair. It has {plural(state.peers, "peer")}, and each is cut off
          until it has the new public key.
        </p>
        <div className="row">
          <Button look="primary" onClick={rotate}>
            New tunnel key
          </Button>
          <Button onClick={close}>Cancel</Button>
        </div>
      </>
    );
  }
  return (
    <>
      <OnTrial outcome={rotated.outcome} />
      <p>
        <b>Tell every peer.</b> In its file, under <code>[Peer]</code>, it must replace
      </p>
      <Code text={`PublicKey = ${rotated.previous_public_key}`} what="the old line" />
      <p>with</p>
      <Code text={`PublicKey = ${rotated.public_key}`} what="the new line" />
      <p>
        and restart its tunnel. Its own keys stay as they are, and each peer's “Its file” has the
        new line.
      </p>
      <p role="status">
        {state.public_key === rotated.public_key &&
          `Peers that are back: ${count(state.peers_up)} of ${count(state.peers)}.`}
      </p>
      <div className="row">
        <Button onClick={close}>Done</Button>
      </div>
    </>
  );
}
