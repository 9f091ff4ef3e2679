import { useEffect } from "react";
import { useForm } from "react-hook-form";
import { useParams } from "wouter";

import { api, dataOf, http } from "../api/client";
import { useRefusal } from "../api/session";
import { isIn, useAddresses, useHasOneArm } from "../network/zones";
import { FarSideFile } from "../tunnels/FarSideFile";
import { SiteTasks } from "../tunnels/SiteTasks";
import { toneOf } from "../tunnels/state";
import { IPSEC_STEPS, Steps } from "../tunnels/Steps";
import { Empty, Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, Form } from "../ui/Form";
import { Loaded, Loading } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { EditIpsec } from "./EditIpsec";
import { inFormsWords, LABELS } from "./labels";
import { ipsecPage, type IpsecTunnel, useIpsecTunnel } from "./tunnel";
import { VendorValues } from "./VendorValues";

const exportRequest = (name: string, address: string) => ({
  params: { path: { name } },
  body: { gateway_address: address || null },
});

function Progress({ tunnel }: { tunnel: IpsecTunnel }) {
  const { name, state } = tunnel;
  const advice = inFormsWords(state.advice);
  return (
    <div role="status">
      {state.up ? (
        <Notice
          tone={advice ? "warn" : "good"}
          actions={<Button to={ipsecPage(name)}>Go to the tunnel</Button>}
        >
          <b>Connected</b> to {state.endpoint}. {advice}
        </Notice>
      ) : (
        <Notice tone={toneOf(state) === "bad" ? "warn" : "plain"}>
          {tunnel.enabled && <b>Waiting for the far side… </b>}
          {advice}
        </Notice>
      )}
    </div>
  );
}

function PublicAddress({ name }: { name: string }) {
  const [address, setAddress] = useParam("address");
  const form = useForm({ defaultValues: { gateway_address: address } });
  const hasOneArm = useHasOneArm();
  async function use(values: { gateway_address: string }) {
    const typed = values.gateway_address.trim();
    // Tried first, so that a refusal appears at the box.
    await dataOf(http.POST("/api/v1/ipsec/{name}/export", exportRequest(name, typed)));
    setAddress(typed);
  }
  return (
    <details open={Boolean(address) || hasOneArm}>
      <summary>This gateway is behind NAT</summary>
      <Form form={form} submit="Use it below" onSubmit={use}>
        <Box name="gateway_address" label="Its public address or host name" />
      </Form>
    </details>
  );
}

function Exported({ tunnel, outside }: { tunnel: IpsecTunnel; outside: string }) {
  const [address] = useParam("address");
  // It holds the key, and each reading is audited: so it is neither kept nor polled.
  const query = api.useQuery(
    "post",
    "/api/v1/ipsec/{name}/export",
    exportRequest(tunnel.name, address),
    { gcTime: 0, refetchInterval: false, refetchOnWindowFocus: false },
  );
  // A lease is in no revision, so nothing else has this read again when one comes.
  const { refetch } = query;
  useEffect(() => void refetch({ cancelRefetch: false }), [outside, refetch]);
  return (
    <Loaded query={query}>
      {(exported) => (
        <>
          {exported.warnings.map((warning) => (
            <Notice key={warning} tone="warn">
              {warning} While this page stays open, it is filled in for you.
            </Notice>
          ))}
          <VendorValues tunnel={tunnel} exported={exported} />
          <Card title="On strongSwan">
            <FarSideFile name={`penstock-${tunnel.name}.conf`} text={exported.file}>
              There, put it in <code>/etc/swanctl/conf.d</code> and run{" "}
              <code>swanctl --load-all</code>
            </FarSideFile>
          </Card>
        </>
      )}
    </Loaded>
  );
}

function OnceIdentified({ tunnel }: { tunnel: IpsecTunnel }) {
  const outside = useAddresses(isIn("outside"));
  if (!outside) return <Loading />;
  if (outside.length || tunnel.local_id || tunnel.local_address || tunnel.certificate) {
    return <Exported tunnel={tunnel} outside={outside.join()} />;
  }
  return (
    <Notice tone="warn">
      This side goes by its address, and no outside port has one yet. The far side's settings appear
      here once one has, or when you choose Edit and fill in “{LABELS.local_id}”.
    </Notice>
  );
}

/** What to do at each end, and the tunnel as it comes up. Also the last step of a new one. */
export default function FarSidePage() {
  const { name = "" } = useParams();
  const [isGuided] = useParam("guided");
  const [isRotated] = useParam("rotated");
  const query = useIpsecTunnel(name);
  const refusal = useRefusal("operator");
  return (
    <Page
      title={isGuided ? "New tunnel" : "The far side"}
      about={{ kind: "tunnel", query }}
      trail={[
        ["Tunnels", "/tunnels"],
        [name, ipsecPage(name)],
      ]}
      actions={query.data && <EditIpsec tunnel={query.data} />}
    >
      <div className="stack narrow">
        {isGuided && <Steps steps={IPSEC_STEPS} at={1} />}
        <Loaded query={query}>
          {(tunnel) => (
            <>
              {isRotated && (
                <Notice>
                  The pre-shared key below is new. Give it, or the whole file, to the far side.
                </Notice>
              )}
              <Progress tunnel={tunnel} />
              {refusal ? (
                <Empty title="The far side's settings hold a secret">{refusal}</Empty>
              ) : (
                <>
                  <PublicAddress name={name} />
                  <OnceIdentified tunnel={tunnel} />
                </>
              )}
              <SiteTasks
                networks={tunnel.remote_subnets}
                inbound="UDP ports 500 and 4500 (and ESP, if there is no NAT)"
              />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
