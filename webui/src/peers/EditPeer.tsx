import { useForm } from "react-hook-form";
import { useLocation } from "wouter";

import { useChange } from "../changes/Reviewer";
import { isIpv6, numberOrNull, splitList } from "../format";
import { Box, type Changed, Form, Tick } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { ADDRESS_HINT, patchPeer, type Peer, peerPage, useFarSide } from "./peer";

type Props = { tunnel: string; peer: Peer; close: () => void };

const hostOf = (address: string) => address.replace(/\/.*/, isIpv6(address) ? "/128" : "/32");

function EditForm({ tunnel, peer, close, addresses }: Props & { addresses: string[] }) {
  const isAddress = (prefix: string) => addresses.map(hostOf).includes(prefix);
  const allowed = peer.allowed_ips ?? [];
  const defaultValues = {
    name: peer.name,
    file_addresses: addresses.join(", "),
    allowed_ips: allowed.filter((prefix) => !isAddress(prefix)).join(", "),
    endpoint: peer.endpoint ?? "",
    persistent_keepalive: String(peer.persistent_keepalive || ""),
    public_key: peer.public_key,
    preshared_key: "",
    dropsKey: false,
  };
  const form = useForm({ defaultValues });
  const [, navigate] = useLocation();
  const change = useChange();

  async function save({ dropsKey, ...values }: typeof defaultValues, changed: Changed) {
    // Both boxes make up the allowed IPs. The gateway adds an address that is new.
    const isReaddressed = "file_addresses" in changed(values);
    const kept = isReaddressed ? [] : allowed.filter(isAddress);
    const allowed_ips = [...kept, ...splitList(values.allowed_ips)];
    const edits = changed({
      ...values,
      file_addresses: splitList(values.file_addresses),
      allowed_ips,
      endpoint: values.endpoint.trim() || null,
      persistent_keepalive: numberOrNull(values.persistent_keepalive),
    });
    const fields = {
      ...edits,
      ...(isReaddressed && { allowed_ips }),
      ...(dropsKey && { preshared_key: null }),
    };
    if (!(await change(patchPeer(tunnel, peer.name, fields)))) return;
    close();
    navigate(peerPage(tunnel, values.name.trim()), { replace: true });
  }

  return (
    <Form form={form} submit="Save" onSubmit={save} onCancel={close}>
      <Box name="name" label="Name" required />
      <Box name="file_addresses" label="Its address in the tunnel" hint={ADDRESS_HINT} />
      <Box name="allowed_ips" label="Networks" hint="What is sent to it, and accepted from it." />
      <div className="pair">
        <Box name="endpoint" label="Endpoint" placeholder="None: it initiates" />
        <Box
          name="persistent_keepalive"
          label="Keepalive, in seconds"
          inputMode="numeric"
          placeholder="Off"
        />
      </div>
      <Box name="public_key" label="Public key" required />
      <Box
        name="preshared_key"
        label="Preshared key"
        type="password"
        placeholder={peer.preshared_key ? "Unchanged" : "None"}
      />
      {peer.preshared_key && <Tick name="dropsKey" label="Remove the preshared key" />}
    </Form>
  );
}

export function EditPeer(props: Props) {
  // Outside `Loaded`, so that what was typed outlasts a failed reading.
  const query = useFarSide(props.tunnel, props.peer.name);
  if (query.data) return <EditForm {...props} addresses={query.data.addresses} />;
  return <Loaded query={query}>{() => null}</Loaded>;
}
