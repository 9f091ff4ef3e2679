import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { list } from "../format";
import { Copyable } from "../ui/Bits";
import { Card } from "../ui/Page";
import { cipherNames, groupNames } from "./algorithms";
import type { IpsecTunnel } from "./tunnel";

/** The tunnel as the far side sees it, in the words of most firewalls' forms. */
export function VendorValues(props: { tunnel: IpsecTunnel; exported: Schemas["IpsecExport"] }) {
  const { tunnel, exported } = props;
  const copyable = (name: string, text?: string | null): [string, ReactNode][] =>
    text ? [[name, <Copyable text={text} what={name} />]] : [];
  const values: [string, ReactNode][] = [
    [
      "Type",
      `IKEv2, ESP in tunnel mode${tunnel.initiate && tunnel.remote ? "" : "; it must initiate"}`,
    ],
    ...copyable("Remote gateway", exported.gateway_address),
    ...copyable("Remote ID", exported.gateway_id),
    ...copyable("Local ID", tunnel.remote_id ?? tunnel.remote),
    ["Authentication", exported.psk ? "Pre-shared key" : "Certificates"],
    ...copyable("Pre-shared key", exported.psk),
    ...copyable("Local networks", list(tunnel.remote_subnets)),
    ...copyable("Remote networks", list(tunnel.local_subnets)),
    ["Encryption, both phases", `Any of ${cipherNames(tunnel)}`],
    ["Integrity or PRF", "SHA-256, SHA-384 or SHA-512"],
    ["Diffie-Hellman group", `Any of ${groupNames(tunnel)}`],
    ["Perfect forward secrecy", tunnel.pfs === "required" ? "On" : "On or off"],
    ["Phase 1 lifetime", `${tunnel.ike_rekey_seconds} s or longer`],
    ["Phase 2 lifetime", `${tunnel.rekey_seconds} s or longer`],
    ["NAT traversal", tunnel.force_nat_t ? "On" : "Automatic"],
    ["Let through", "UDP ports 500 and 4500, and ESP (IP protocol 50)"],
  ];
  return (
    <Card
      title="On another vendor's gateway"
      hint="Type these into its form. Local and remote are as it sees them. It may call the networks traffic selectors or proxy IDs."
    >
      <dl className="values">
        {values.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}
