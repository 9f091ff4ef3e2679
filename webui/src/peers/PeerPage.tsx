import { useState } from "react";
import { useParams } from "wouter";

import { http } from "../api/client";
import { Reviewer, type Terms } from "../changes/Reviewer";
import { ago, list } from "../format";
import { StateBadge, toneOf } from "../tunnels/state";
import { Switches } from "../tunnels/Switches";
import { Traffic, trafficFacts } from "../tunnels/Traffic";
import { Facts, Notice, PublicKey } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Modal } from "../ui/Modal";
import { Opener } from "../ui/Opener";
import { Card, Page } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { EditPeer } from "./EditPeer";
import { patchPeer, type Peer, usePeer } from "./peer";
import { PeerFile } from "./PeerFile";
import { RotatePeerKeys } from "./RotatePeerKeys";

type Rotate = (peer: Peer) => void;

function Actions({ tunnel, peer, rotate }: { tunnel: string; peer: Peer; rotate: Rotate }) {
  const { name, enabled } = peer;
  const remove = (terms: Terms) =>
    http.DELETE("/api/v1/wireguard/{tunnel}/peers/{name}", {
      params: { ...terms, path: { tunnel, name } },
    });
  return (
    <>
      <Opener label="Edit" title="Edit the peer" needs="operator">
        {(close) => <EditPeer tunnel={tunnel} peer={peer} close={close} />}
      </Opener>
      <Opener label="Its file" title="The far side's file" needs="operator">
        {() => <PeerFile tunnel={tunnel} peer={peer} />}
      </Opener>
      <Button needs="operator" onClick={() => rotate(peer)}>
        Rotate keys
      </Button>
      <Switches
        enabled={enabled}
        patch={(fields) => patchPeer(tunnel, name, fields)}
        remove={remove}
        parent={`/tunnels/${tunnel}`}
      />
    </>
  );
}

function Details({ tunnel, name, rotate }: { tunnel: string; name: string; rotate: Rotate }) {
  const query = usePeer(tunnel, name);
  return (
    <Page
      title={name || "Peer"}
      about={{ kind: "peer", query }}
      trail={[
        ["Tunnels", "/tunnels"],
        [tunnel, `/tunnels/${tunnel}`],
      ]}
      actions={query.data && <Actions tunnel={tunnel} peer={query.data} rotate={rotate} />}
    >
      <Loaded query={query}>
        {(peer) => (
          <>
            {peer.state.advice && <Notice tone={toneOf(peer.state)}>{peer.state.advice}</Notice>}
            <Card title="Now">
              <Facts
                facts={[
                  ["State", <StateBadge state={peer.state} />],
                  ["Last handshake", ago(peer.state.last_handshake)],
                  ["Last seen at", peer.state.endpoint],
                  ...trafficFacts(peer.state),
                ]}
              />
            </Card>
            <Traffic tunnel={tunnel} peer={name} />
            <Card title="Settings">
              <Facts
                facts={[
                  ["Networks", list(peer.allowed_ips)],
                  ["Endpoint", peer.endpoint ?? "None: it initiates"],
                  [
                    "Keepalive",
                    peer.persistent_keepalive ? `${peer.persistent_keepalive} s` : "Off",
                  ],
                  ["Preshared key", peer.preshared_key ? "Yes" : "No"],
                  ["Public key", <PublicKey text={peer.public_key} />],
                ]}
              />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** The keys' dialog is beside the page, which goes if somebody renames the peer or its tunnel. */
export default function PeerPage() {
  const { tunnel = "" } = useParams();
  const [name] = useParam("name");
  const [rotating, setRotating] = useState<Peer>();
  const close = () => setRotating(undefined);
  return (
    <>
      <Details tunnel={tunnel} name={name} rotate={setRotating} />
      {rotating?.name === name && (
        <Modal title="New keys for this peer" onClose={close}>
          <Reviewer>
            <RotatePeerKeys tunnel={tunnel} peer={rotating} close={close} />
          </Reviewer>
        </Modal>
      )}
    </>
  );
}
