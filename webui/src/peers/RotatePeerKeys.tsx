import { useState } from "react";

import { http, type Schemas } from "../api/client";
import { isNotFound } from "../api/errors";
import { useChange } from "../changes/Reviewer";
import { OnTrial } from "../tunnels/OnTrial";
import { Code, Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { AwaitedSecret } from "../ui/OneTimeSecret";
import { FarSide, privateKeyIn } from "./FarSide";
import { Handshake } from "./Handshake";
import { type Peer, usePeer } from "./peer";

type Props = { tunnel: string; peer: Peer; close: () => void };

function Rotated({ tunnel, peer, exported, close }: Props & { exported: Schemas["Export"] }) {
  const query = usePeer(tunnel, peer.name);
  // What was read earlier tells of the old keys' session, and stays when a reading fails.
  const state = query.isFetchedAfterMount && !query.error ? query.data?.state : undefined;
  return (
    <>
      <OnTrial outcome={exported.outcome} />
      {isNotFound(query.error) ? (
        <Notice tone="warn">
          This peer or its tunnel has been renamed or removed meanwhile. A rename keeps these keys.
        </Notice>
      ) : (
        <Handshake state={state} />
      )}
      {privateKeyIn(exported.file) ? (
        <>
          <p>Replace the far side's file with this one. Its private key is shown only this once.</p>
          <FarSide tunnel={tunnel} exported={exported} isDelivered={state?.up} onDone={close} />
        </>
      ) : (
        <>
          <p>
            In the far side's file, put this line under <code>[Peer]</code>, in place of any old
            one, and restart its tunnel. “Its file” has the line too.
          </p>
          <Code text={exported.file.match(/^PresharedKey = .*/m)?.[0] ?? ""} what="the line" />
          <div className="row">
            <Button onClick={close}>Done</Button>
          </div>
        </>
      )}
    </>
  );
}

export function RotatePeerKeys(props: Props) {
  const { tunnel, peer } = props;
  const [exported, setExported] = useState<Schemas["Export"]>();
  const [awaitsKey, setAwaitsKey] = useState(false);
  const change = useChange();
  const rotate = (key: "preshared-key" | "key-pair") =>
    change(
      (terms) =>
        http.POST(`/api/v1/wireguard/{tunnel}/export/new-${key}`, {
          params: { ...terms, path: { tunnel } },
          body: { name: peer.name },
        }),
      { alwaysAsk: true, holdsSecret: key === "key-pair" },
    ).then(setExported);
  function rotateKeyPair() {
    setAwaitsKey(true);
    return rotate("key-pair").finally(() => setAwaitsKey(false));
  }

  if (exported) return <Rotated {...props} exported={exported} />;
  return (
    <>
      {awaitsKey && <AwaitedSecret what="the private key" />}
      <p>Its traffic stops until the far side has the new key.</p>
      <div className="row">
        <Button busy={awaitsKey} onClick={() => rotate("preshared-key")}>
          New preshared key
        </Button>
        <span className="muted small">One line of its file changes.</span>
      </div>
      <div className="row">
        <Button onClick={rotateKeyPair}>New key pair</Button>
        <span className="muted small">
          It gets a whole new file{peer.preshared_key && ", with a new preshared key too"}.
        </span>
      </div>
    </>
  );
}
