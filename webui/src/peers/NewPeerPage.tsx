import { useState } from "react";
import { useForm } from "react-hook-form";
import { useParams } from "wouter";

import { api, http, type Schemas } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { splitList } from "../format";
import { Steps, WIREGUARD_STEPS } from "../tunnels/Steps";
import { Box, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { AwaitedSecret } from "../ui/OneTimeSecret";
import { Card, Page } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { choicesOf, choiceValues, withChoiceErrors } from "./choices";
import { Connect } from "./Connect";
import { FileChoices } from "./FileChoices";
import { ADDRESS_HINT, useFarSide } from "./peer";

type Made = { name: string; exported: Schemas["Export"] };

const KEEPALIVE_SECONDS = 25;

function NewPeer(props: {
  tunnel: string;
  hints: Schemas["PeerHints"];
  usual: Schemas["FarSide"];
  onMade: (made: Made) => void;
}) {
  const { tunnel, hints, usual, onMade } = props;
  const defaultValues = {
    name: "",
    allowed_ips: "",
    addresses: hints.addresses.join(", "),
    endpoint: "",
    public_key: "",
    ...choiceValues(usual.subnets),
  };
  const form = useForm({ defaultValues });
  const change = useChange();
  const awaitsKey = form.formState.isSubmitting && !form.getValues("public_key").trim();

  async function create(values: typeof defaultValues) {
    const name = values.name.trim();
    const endpoint = values.endpoint.trim() || null;
    const public_key = values.public_key.trim() || null;
    const body = {
      name,
      endpoint,
      addresses: splitList(values.addresses),
      allowed_ips: splitList(values.allowed_ips),
      persistent_keepalive: endpoint ? KEEPALIVE_SECONDS : 0,
      public_key,
      with_preshared_key: !public_key,
      ...choicesOf(values, usual.subnets),
    };
    const exported = await withChoiceErrors(
      change(
        (terms) =>
          http.POST("/api/v1/wireguard/{tunnel}/export/new-peer", {
            params: { ...terms, path: { tunnel } },
            body,
          }),
        { holdsSecret: !public_key },
      ),
    );
    if (exported) onMade({ name, exported });
  }

  return (
    <Card title="The far side" hint="Another site, or one device.">
      {awaitsKey && <AwaitedSecret what="the private key" />}
      <Form form={form} submit="Add the peer" needs="operator" onSubmit={create}>
        <Box name="name" label="Name" placeholder="Lisbon office" required autoFocus />
        <Box
          name="allowed_ips"
          label="Networks behind it"
          placeholder="10.2.0.0/16"
          hint="Leave it empty for a single device."
        />
        <Box
          name="endpoint"
          label="Its endpoint"
          placeholder="branch.example.net:51820"
          hint="Leave it empty if it has no fixed address: it will initiate."
        />
        <FileChoices tunnel={tunnel} peer="" usual={usual} />
        <details>
          <summary>More settings</summary>
          <div className="form">
            <Box name="addresses" label="Its address in the tunnel" hint={ADDRESS_HINT} />
            <Box
              name="public_key"
              label="Its public key"
              hint="If it has keys already. Leave it empty, and they are generated."
            />
          </div>
        </details>
      </Form>
    </Card>
  );
}

export default function NewPeerPage() {
  const { tunnel = "" } = useParams();
  const [isGuided] = useParam("guided");
  const [made, setMade] = useState<Made>();
  const hints = api.useQuery(
    "get",
    "/api/v1/wireguard/{tunnel}/hints",
    { params: { path: { tunnel } } },
    { gcTime: 0, enabled: !made },
  );
  const usual = useFarSide(tunnel, "", !made);
  return (
    <Page
      title={isGuided ? "New tunnel" : "Add a peer"}
      about={made ? undefined : { kind: "tunnel", query: hints }}
      trail={[
        ["Tunnels", "/tunnels"],
        [tunnel, `/tunnels/${tunnel}`],
      ]}
    >
      <div className="stack narrow">
        {isGuided && <Steps steps={WIREGUARD_STEPS} at={made ? 2 : 1} />}
        {made ? (
          <Connect tunnel={tunnel} {...made} />
        ) : (
          <Loaded query={hints}>
            {(found) => (
              <Loaded query={usual}>
                {(itsUsual) => (
                  <NewPeer tunnel={tunnel} hints={found} usual={itsUsual} onMade={setMade} />
                )}
              </Loaded>
            )}
          </Loaded>
        )}
      </div>
    </Page>
  );
}
