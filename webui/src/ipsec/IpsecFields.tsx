import { useWatch } from "react-hook-form";

import type { Schemas } from "../api/client";
import { PemBox } from "../system/PemBox";
import { Box, Tick, Ticks } from "../ui/Form";
import { chosenFirst, CIPHERS, GROUPS } from "./algorithms";
import { LABELS } from "./labels";
import type { IpsecValues } from "./values";

type Props = { saved?: Schemas["IpsecConnection"] };

const METHODS = [
  ["psk", "A pre-shared key"],
  ["certificate", "Certificates"],
] as const;

const PFS = [
  ["optional", "If the far side wants it"],
  ["required", "Required"],
] as const;

function Credentials({ saved }: Props) {
  const isCertified = useWatch<IpsecValues>({ name: "method" }) === "certificate";
  return (
    <>
      <Box name="method" label="Authentication" options={METHODS} />
      {isCertified ? (
        <>
          <PemBox
            name="certificate"
            picker="Certificate file"
            label="This gateway's certificate, with its chain, as PEM"
            required
          />
          <PemBox
            name="private_key"
            picker="Key file"
            label="Its private key, as PEM"
            type="password"
            required={!saved?.private_key}
            hint={saved?.private_key && "Leave it empty to keep the one that it has."}
          />
          <PemBox
            name="remote_ca"
            picker="Authority's file"
            label={`${LABELS.remote_ca}, as PEM`}
            hint="The certificate that signs the far side's, and those above it."
            required
          />
        </>
      ) : (
        <Box
          name="psk"
          label="Pre-shared key"
          type="password"
          autoComplete="new-password"
          hint={
            saved?.psk
              ? "Leave it empty to keep the one that it has."
              : "The far side's, if it has given you one. Leave it empty, and one is generated."
          }
        />
      )}
      <div className="pair">
        <Box
          name="local_id"
          label={LABELS.local_id}
          placeholder={isCertified ? "The certificate's subject" : "Its address"}
          hint={!isCertified && "Behind NAT, the public address."}
        />
        <Box
          name="remote_id"
          label={LABELS.remote_id}
          placeholder="Its address"
          hint={isCertified && "Its certificate's subject, or a name there."}
        />
      </div>
    </>
  );
}

function Seconds(props: { name: string; label: string; placeholder: string }) {
  return <Box {...props} label={`${props.label}, in seconds`} inputMode="numeric" />;
}

function MoreSettings({ saved }: Props) {
  return (
    <details>
      <summary>More settings</summary>
      <div className="form">
        <div className="pair">
          <Ticks name="ciphers" label="Ciphers" options={chosenFirst(CIPHERS, saved?.ciphers)} />
          <Ticks
            name="groups"
            label="Diffie-Hellman groups"
            options={chosenFirst(GROUPS, saved?.groups)}
          />
        </div>
        <div className="pair">
          <Box name="pfs" label="Perfect forward secrecy" options={PFS} />
          <Seconds name="dpd_seconds" label="Dead-peer detection" placeholder="10" />
        </div>
        <div className="pair">
          <Seconds name="ike_rekey_seconds" label="IKE rekey" placeholder="14400" />
          <Seconds name="rekey_seconds" label="ESP rekey" placeholder="3600" />
          <Box
            name="rekey_megabytes"
            label="ESP rekey, in megabytes"
            inputMode="numeric"
            placeholder="No limit"
          />
        </div>
        <div className="pair">
          <Box name="local_address" label="This side's address" placeholder="As the route leads" />
          <Box name="mtu" label="MTU" inputMode="numeric" placeholder="Automatic" />
        </div>
        <Tick name="initiate" label="Initiate, and not only respond" />
        <Tick name="sa_per_subnet" label={`${LABELS.sa_per_subnet}, as some firewalls need`} />
        <Tick name="force_nat_t" label="Send ESP in UDP even without a NAT" />
        <Tick name="clamp_mss" label="Fit TCP's segments to the MTU" />
        <Tick
          name="asymmetric_transit"
          label="Accept packets from other tunnels' networks (asymmetric transit)"
        />
      </div>
    </details>
  );
}

/** `saved` is the tunnel that is being edited, if it is not a new one. */
export function IpsecFields({ saved }: Props) {
  return (
    <>
      <div className="pair">
        <Box name="name" label="Name" required hint="Up to 15 small letters, digits and dashes." />
        <Box
          name="remote"
          label="The far side's address"
          placeholder="vpn.example.net"
          hint="Leave it empty if it has no fixed one: it will initiate, and needs an identity."
        />
      </div>
      <div className="pair">
        <Box
          name="local_subnets"
          label="Networks here"
          placeholder="10.1.0.0/24"
          required
          hint="The local traffic selectors."
        />
        <Box
          name="remote_subnets"
          label="Networks there"
          placeholder="10.3.0.0/16"
          required
          hint="The remote traffic selectors."
        />
      </div>
      <Credentials saved={saved} />
      <MoreSettings saved={saved} />
    </>
  );
}
