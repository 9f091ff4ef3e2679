/** Between a tunnel's settings and what is typed into its form. */

import { dataOf, http, type Schemas } from "../api/client";
import { numberOrNull, splitList } from "../format";
import type { Changed } from "../ui/Form";
import { CIPHERS, GROUPS, namesOf } from "./algorithms";

type Settings = Schemas["IpsecConnection"];

const generateKey = async () => (await dataOf(http.POST("/api/v1/keys/export"))).psk;

const textOrNull = (text: string) => text.trim() || null;

export const ipsecValues = (tunnel: Settings) => ({
  name: tunnel.name,
  remote: tunnel.remote ?? "",
  local_subnets: tunnel.local_subnets?.join(", ") ?? "",
  remote_subnets: tunnel.remote_subnets?.join(", ") ?? "",
  method: tunnel.certificate ? "certificate" : "psk",
  psk: "",
  certificate: tunnel.certificate ?? "",
  private_key: "",
  remote_ca: tunnel.remote_ca ?? "",
  local_id: tunnel.local_id ?? "",
  remote_id: tunnel.remote_id ?? "",
  local_address: tunnel.local_address ?? "",
  ciphers: tunnel.ciphers ?? namesOf(CIPHERS),
  groups: tunnel.groups ?? namesOf(GROUPS),
  pfs: tunnel.pfs ?? "optional",
  rekey_seconds: String(tunnel.rekey_seconds ?? ""),
  rekey_megabytes: String(tunnel.rekey_megabytes || ""),
  ike_rekey_seconds: String(tunnel.ike_rekey_seconds ?? ""),
  dpd_seconds: String(tunnel.dpd_seconds ?? ""),
  mtu: String(tunnel.mtu ?? ""),
  initiate: tunnel.initiate ?? true,
  sa_per_subnet: tunnel.sa_per_subnet ?? false,
  force_nat_t: tunnel.force_nat_t ?? false,
  clamp_mss: tunnel.clamp_mss ?? true,
  asymmetric_transit: tunnel.asymmetric_transit ?? false,
});

export type IpsecValues = ReturnType<typeof ipsecValues>;

function ipsecFields({ method, ...values }: IpsecValues) {
  const ifCertified = (text: string) => (method === "certificate" ? textOrNull(text) : null);
  return {
    ...values,
    remote: textOrNull(values.remote),
    local_subnets: splitList(values.local_subnets),
    remote_subnets: splitList(values.remote_subnets),
    psk: method === "psk" ? textOrNull(values.psk) : null,
    certificate: ifCertified(values.certificate),
    private_key: ifCertified(values.private_key),
    remote_ca: ifCertified(values.remote_ca),
    local_id: textOrNull(values.local_id),
    remote_id: textOrNull(values.remote_id),
    local_address: textOrNull(values.local_address),
    rekey_seconds: numberOrNull(values.rekey_seconds),
    rekey_megabytes: numberOrNull(values.rekey_megabytes),
    ike_rekey_seconds: numberOrNull(values.ike_rekey_seconds),
    dpd_seconds: numberOrNull(values.dpd_seconds),
    mtu: numberOrNull(values.mtu),
  };
}

export async function newIpsecFields(values: IpsecValues) {
  const fields = ipsecFields(values);
  return values.method === "psk" ? { ...fields, psk: fields.psk ?? (await generateKey()) } : fields;
}

/** Another method replaces all credentials. Otherwise an empty box keeps its secret. */
export async function editedIpsecFields(changed: Changed, values: IpsecValues) {
  if ("method" in changed(values)) {
    const { psk, certificate, private_key, remote_ca, ...rest } = await newIpsecFields(values);
    return { ...changed(rest), psk, certificate, private_key, remote_ca };
  }
  const { psk, private_key, ...rest } = ipsecFields(values);
  return { ...changed(rest), ...(psk && { psk }), ...(private_key && { private_key }) };
}
