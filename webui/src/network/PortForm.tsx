import { useForm } from "react-hook-form";

import { http } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { numberOrNull, splitList } from "../format";
import { Badge } from "../ui/Bits";
import { Box, type Changed, Form, Tick } from "../ui/Form";
import { DeviceBoxes } from "./DeviceBoxes";
import type { Port } from "./zones";

const ZONES = [
  ["inside", "Inside: your network, in clear"],
  ["outside", "Outside: the internet, encrypted"],
  ["both", "One arm: both, behind a firewall"],
] as const;

/** Adds a port, or edits one that has a name. */
export function PortForm({ port, close }: { port: Partial<Port>; close: () => void }) {
  const defaultValues = {
    name: port.name ?? "",
    zone: port.zone ?? "inside",
    device: port.device ?? "",
    vlan: String(port.vlan ?? ""),
    addresses: port.addresses?.join(", ") ?? "",
    dhcp: port.dhcp ?? false,
    ipsec_offload: port.ipsec_offload ?? false,
    mtu: String(port.mtu ?? ""),
  };
  const form = useForm({ defaultValues });
  const change = useChange();

  async function save(values: typeof defaultValues, changed: Changed) {
    const body = {
      ...values,
      vlan: numberOrNull(values.vlan),
      addresses: splitList(values.addresses),
      mtu: numberOrNull(values.mtu),
    };
    const { name } = port;
    const done = await change((terms) =>
      name
        ? http.PATCH("/api/v1/ports/{name}", {
            params: { ...terms, path: { name } },
            body: changed(body),
          })
        : http.POST("/api/v1/ports", { params: terms, body }),
    );
    if (done) close();
  }

  return (
    <Form form={form} submit={port.name ? "Save" : "Add the port"} onSubmit={save} onCancel={close}>
      <div className="pair">
        <Box name="name" label="Name" placeholder="lan" required />
        <Box name="zone" label="Zone" options={ZONES} />
      </div>
      <DeviceBoxes port={port.name} />
      <div className="pair">
        <Box name="addresses" label="Addresses" placeholder="10.1.0.1/24" />
        <Box name="mtu" label="MTU" inputMode="numeric" placeholder="The device's" />
      </div>
      <Tick name="dhcp" label="Get an address and a default route by DHCP (outside or one arm)" />
      <Tick
        name="ipsec_offload"
        label={
          <>
            Let the NIC encrypt IPsec where it can (outside, with no VLAN or bond){" "}
            <Badge tone="warn">Untried on hardware</Badge>
          </>
        }
      />
    </Form>
  );
}

export function useRemovePort() {
  const change = useChange();
  return (name: string) =>
    change((terms) =>
      http.DELETE("/api/v1/ports/{name}", { params: { ...terms, path: { name } } }),
    );
}
