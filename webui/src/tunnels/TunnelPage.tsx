import { Plus } from "lucide-react";
import { useForm } from "react-hook-form";
import { useLocation, useParams } from "wouter";

import { http, useTunnel } from "../api/client";
import { type Terms, useChange } from "../changes/Reviewer";
import { bytes, count, list } from "../format";
import { PeerList } from "../peers/PeerList";
import { Facts, PublicKey } from "../ui/Bits";
import { Button } from "../ui/Button";
import { type Changed, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card, Page } from "../ui/Page";
import { RotateTunnelKey } from "./RotateTunnelKey";
import { Switches } from "./Switches";
import { Traffic } from "./Traffic";
import { TunnelFields, tunnelFields, type TunnelValues, tunnelValues } from "./TunnelFields";
import { type Tunnel, TunnelBadge } from "./TunnelTable";

const patch = (tunnel: string, body: Record<string, unknown>) => (terms: Terms) =>
  http.PATCH("/api/v1/wireguard/{tunnel}", { params: { ...terms, path: { tunnel } }, body });

function EditTunnel({ tunnel, close }: { tunnel: Tunnel; close: () => void }) {
  const mtu = tunnel.state.mtu_is_automatic ? null : tunnel.mtu;
  const form = useForm({ defaultValues: tunnelValues({ ...tunnel, mtu }) });
  const [, navigate] = useLocation();
  const change = useChange();

  async function save(values: TunnelValues, changed: Changed) {
    if (!(await change(patch(tunnel.name, changed(tunnelFields(values)))))) return;
    close();
    navigate(`/tunnels/${values.name.trim()}`, { replace: true });
  }

  return (
    <Form form={form} submit="Save" onSubmit={save} onCancel={close}>
      <TunnelFields keyHint="Leave it empty to keep the one that it has." />
    </Form>
  );
}

function Settings({ tunnel }: { tunnel: Tunnel }) {
  const { name, state, enabled } = tunnel;
  const remove = (terms: Terms) =>
    http.DELETE("/api/v1/wireguard/{tunnel}", { params: { ...terms, path: { tunnel: name } } });
  return (
    <Card
      title="Settings"
      actions={
        <>
          <Opener label="Edit" title={`Edit ${name}`} needs="operator">
            {(close) => <EditTunnel tunnel={tunnel} close={close} />}
          </Opener>
          <Opener label="Rotate the key" title={`A new key for ${name}`} needs="operator">
            {(close) => <RotateTunnelKey tunnel={tunnel} close={close} />}
          </Opener>
          <Switches
            enabled={enabled}
            patch={(fields) => patch(name, fields)}
            remove={remove}
            parent="/tunnels"
          />
        </>
      }
    >
      <Facts
        facts={[
          ["State", <TunnelBadge tunnel={tunnel} />],
          ["Peers up", `${count(state.peers_up)} of ${count(state.peers)}`],
          ["Received", bytes(state.rx_bytes)],
          ["Sent", bytes(state.tx_bytes)],
          ["UDP port", tunnel.listen_port],
          ["MTU", state.mtu_is_automatic ? `${state.mtu} (automatic)` : state.mtu],
          ["Addresses", list(tunnel.addresses)],
          ["Public endpoint", tunnel.public_endpoint],
          ["Public key", <PublicKey text={state.public_key} />],
        ]}
      />
    </Card>
  );
}

export default function TunnelPage() {
  const { tunnel = "" } = useParams();
  const query = useTunnel(tunnel);
  return (
    <Page
      title={tunnel}
      about={{ kind: "tunnel", query }}
      trail={[["Tunnels", "/tunnels"]]}
      actions={
        <Button look="primary" icon={<Plus />} needs="operator" to={`/tunnels/${tunnel}/new-peer`}>
          Add a peer
        </Button>
      }
    >
      <Loaded query={query}>
        {(found) => (
          <>
            <Settings tunnel={found} />
            <Traffic tunnel={tunnel} />
            <PeerList tunnel={tunnel} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
