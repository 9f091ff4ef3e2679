import { useLocation, useParams } from "wouter";

import { http } from "../api/client";
import { type Terms, useChange } from "../changes/Reviewer";
import { ago, count, list } from "../format";
import { StateBadge, toneOf } from "../tunnels/state";
import { Switches } from "../tunnels/Switches";
import { Traffic, trafficFacts } from "../tunnels/Traffic";
import { Facts, Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { AskFirst } from "../ui/Opener";
import { Card, Page } from "../ui/Page";
import { useToast } from "../ui/Toasts";
import { cipherNames, groupNames } from "./algorithms";
import { ChildSas } from "./ChildSas";
import { EditIpsec } from "./EditIpsec";
import { inFormsWords, LABELS } from "./labels";
import { ipsecPage, type IpsecTunnel, patchIpsec, useIpsecTunnel } from "./tunnel";

function Actions({ tunnel }: { tunnel: IpsecTunnel }) {
  const { name, enabled } = tunnel;
  const toast = useToast();
  const change = useChange();
  const [, navigate] = useLocation();
  const path = { name };
  const remove = (terms: Terms) =>
    http.DELETE("/api/v1/ipsec/{name}", { params: { ...terms, path } });
  async function restart() {
    await http.POST("/api/v1/ipsec/{name}/restart", { params: { path } });
    toast(`Restarted ${name}.`);
  }
  async function rotate() {
    const request = (terms: Terms) =>
      http.POST("/api/v1/ipsec/{name}/export/new-psk", { params: { ...terms, path } });
    const also = () => ["It stays down until the far side has the new pre-shared key."];
    if (await change(request, { also })) navigate(`${ipsecPage(name)}/far-side?rotated=1`);
  }
  return (
    <>
      <EditIpsec tunnel={tunnel} />
      <Button needs="operator" to={`${ipsecPage(name)}/far-side`}>
        Export
      </Button>
      <Button
        needs="operator"
        blocked={!tunnel.psk && "It uses certificates: replace them under Edit."}
        onClick={rotate}
      >
        Rotate the key
      </Button>
      <AskFirst
        label="Restart"
        title={`Restart ${name}`}
        needs="operator"
        blocked={!enabled && "The tunnel is disabled."}
        question="Its keys are discarded, and its traffic stops until new ones are negotiated."
        action={restart}
      />
      <Switches
        enabled={enabled}
        patch={(fields) => patchIpsec(name, fields)}
        remove={remove}
        parent="/tunnels"
      />
    </>
  );
}

function Now({ state }: { state: IpsecTunnel["state"] }) {
  return (
    <Card title="Now">
      <Facts
        facts={[
          ["State", <StateBadge state={state} />],
          ["Established", state.established && ago(state.established)],
          ["This side", state.local],
          ["The far side", state.endpoint],
          ["NAT-T", state.up ? (state.nat_t ? "Yes: ESP in UDP" : "No: raw ESP") : null],
          ["MTU in force", state.mtu],
          ["IKE algorithms", state.ike_proposal],
          ...trafficFacts(state),
        ]}
      />
    </Card>
  );
}

function Settings({ tunnel }: { tunnel: IpsecTunnel }) {
  const { remote, rekey_megabytes: megabytes } = tunnel;
  const volume = megabytes ? ` or ${count(megabytes)} MB` : "";
  return (
    <Card title="Settings">
      <Facts
        facts={[
          ["The far side", remote ?? "No fixed address"],
          ["Role", remote && tunnel.initiate ? "Initiates and responds" : "Only responds"],
          ["Networks here", list(tunnel.local_subnets)],
          ["Networks there", list(tunnel.remote_subnets)],
          ["Authentication", tunnel.certificate ? "Certificates" : "Pre-shared key"],
          [
            LABELS.local_id,
            tunnel.local_id ?? (tunnel.certificate ? "The certificate's subject" : "Its address"),
          ],
          [LABELS.remote_id, tunnel.remote_id ?? remote],
          ["Forward secrecy", tunnel.pfs === "required" ? "Required" : "Optional"],
          ["ESP rekey", `${tunnel.rekey_seconds} s${volume}`],
          ["IKE rekey", `${tunnel.ike_rekey_seconds} s`],
          ["Dead-peer detection", `${tunnel.dpd_seconds} s`],
          ["MTU", tunnel.mtu ?? "Automatic"],
          ["Ciphers", cipherNames(tunnel)],
          ["Diffie-Hellman groups", groupNames(tunnel)],
        ]}
      />
    </Card>
  );
}

export default function IpsecPage() {
  const { name = "" } = useParams();
  const query = useIpsecTunnel(name);
  return (
    <Page
      title={name}
      about={{ kind: "tunnel", query }}
      trail={[["Tunnels", "/tunnels"]]}
      actions={query.data && <Actions tunnel={query.data} />}
    >
      <Loaded query={query}>
        {(tunnel) => (
          <>
            {tunnel.state.advice && (
              <Notice tone={tunnel.state.up ? "warn" : toneOf(tunnel.state)}>
                {inFormsWords(tunnel.state.advice)}
              </Notice>
            )}
            <Now state={tunnel.state} />
            <ChildSas sas={tunnel.state.children ?? []} />
            <Traffic tunnel={name} />
            <Settings tunnel={tunnel} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
