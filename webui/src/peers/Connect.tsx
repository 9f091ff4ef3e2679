import { type Schemas, useTunnel } from "../api/client";
import { SiteTasks } from "../tunnels/SiteTasks";
import { Button } from "../ui/Button";
import { Card } from "../ui/Page";
import { FarSide, privateKeyIn } from "./FarSide";
import { Handshake } from "./Handshake";
import { peerPage, usePeer } from "./peer";

/** The last step: what to do at each end, and the first handshake as it arrives. */
export function Connect(props: { tunnel: string; name: string; exported: Schemas["Export"] }) {
  const { tunnel, name, exported } = props;
  const peer = usePeer(tunnel, name).data;
  const port = useTunnel(tunnel).data?.listen_port;
  return (
    <>
      <Handshake
        state={peer?.state}
        next={<Button to={peerPage(tunnel, name)}>Go to the peer</Button>}
      />
      <Card
        title="On the far side"
        hint={
          privateKeyIn(exported.file)
            ? "This file holds a private key that the gateway has not kept. It is shown only this once."
            : "Put the far side's own private key in this file."
        }
      >
        <FarSide tunnel={tunnel} exported={exported} isDelivered={peer?.state.up} />
      </Card>
      {port && <SiteTasks networks={peer?.allowed_ips} inbound={`UDP port ${port}`} />}
    </>
  );
}
