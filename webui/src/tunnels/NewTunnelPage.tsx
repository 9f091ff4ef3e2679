import { useForm } from "react-hook-form";
import { useLocation } from "wouter";

import { http, useTunnels } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { useHasOneArm } from "../network/zones";
import { Notice } from "../ui/Bits";
import { Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { NewTunnelFrame } from "./NewTunnelFrame";
import { WIREGUARD_STEPS } from "./Steps";
import { suggestTunnel } from "./suggest";
import { TunnelFields, tunnelFields, type TunnelValues, tunnelValues } from "./TunnelFields";
import type { Tunnel } from "./TunnelTable";

function NewTunnel({ others }: { others: Tunnel[] }) {
  const form = useForm({ defaultValues: tunnelValues(suggestTunnel(others)) });
  const [, navigate] = useLocation();
  const change = useChange();
  const hasOneArm = useHasOneArm();

  async function create(values: TunnelValues) {
    const body = tunnelFields(values);
    if (await change((params) => http.POST("/api/v1/wireguard", { params, body }))) {
      navigate(`/tunnels/${body.name.trim()}/new-peer?guided=1`);
    }
  }

  return (
    <Card title="This side" hint="These settings suit most sites as they are.">
      <Form form={form} submit="Create and continue" needs="operator" onSubmit={create}>
        {hasOneArm && (
          <Notice>
            This gateway has one arm. If your firewall or cloud does NAT, fill in “Public endpoint”,
            or the far side's file will have the gateway's private address.
          </Notice>
        )}
        <TunnelFields keyHint="Leave it empty, and one is generated." />
      </Form>
    </Card>
  );
}

export default function NewTunnelPage() {
  return (
    <NewTunnelFrame steps={WIREGUARD_STEPS}>
      <Loaded query={useTunnels()}>{({ items }) => <NewTunnel others={items} />}</Loaded>
    </NewTunnelFrame>
  );
}
