import { useForm, useWatch } from "react-hook-form";

import { dataOf, http, usePorts } from "../api/client";
import { asParts } from "../api/errors";
import { type Terms, useChange } from "../changes/Reviewer";
import { isIpv6, numberOrNull, splitList } from "../format";
import { SiteTasks } from "../tunnels/SiteTasks";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, Form, Tick } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { DeviceBoxes } from "./DeviceBoxes";
import { isOneArm } from "./zones";

const EMPTY = { name: "arm", device: "", vlan: "", dhcp: false, addresses: "", via: "" };

function OneArmForm() {
  const form = useForm({ defaultValues: EMPTY });
  const isLeased = useWatch({ control: form.control, name: "dhcp" });
  const change = useChange();

  /** The port and its default routes are one change, so that a refusal leaves nothing half made. */
  async function create({ name, device, vlan, dhcp, addresses, via }: typeof EMPTY) {
    const port = {
      name,
      zone: "both" as const,
      device,
      vlan: numberOrNull(vlan),
      dhcp,
      addresses: dhcp ? [] : splitList(addresses),
    };
    const defaults = (dhcp ? [] : splitList(via)).map((router) => ({
      to: isIpv6(router) ? "::/0" : "0.0.0.0/0",
      via: router,
    }));
    const reply = http.GET("/api/v1/config");
    const config = await dataOf(reply);
    const { ports = [], routes = [] } = config;
    const body = { ...config, ports: [...ports, port], routes: [...routes, ...defaults] };
    const header = { "if-match": (await reply).response.headers.get("ETag") ?? "" };
    const send = (terms: Terms) =>
      http.PUT("/api/v1/config", { params: { header, ...terms }, body });
    await asParts(
      [["ports", ports.length], ...defaults.map((_, n) => ["routes", routes.length + n])],
      change(send),
    );
  }

  return (
    <Card title="The port" hint="Use another NIC than the one by which you manage this gateway.">
      <Form form={form} submit="Add the port" needs="admin" onSubmit={create}>
        <Box name="name" label="Name" required />
        <DeviceBoxes />
        <Tick name="dhcp" label="Get its address and router by DHCP, as in most clouds" />
        {!isLeased && (
          <div className="pair">
            <Box
              name="addresses"
              label="Addresses"
              placeholder="10.7.0.5/24"
              required
              hint="Its own, in your network."
            />
            <Box
              name="via"
              label="Router"
              placeholder="10.7.0.1"
              required
              hint="Its default route's next hop: one for each IP version."
            />
          </div>
        )}
      </Form>
    </Card>
  );
}

export default function OneArmPage() {
  return (
    <Page
      title="One arm"
      lead="One port behind your firewall carries both cleartext and encrypted packets. A VM or a cloud instance is usually placed so."
      trail={[["Network", "/network"]]}
    >
      <div className="stack narrow">
        <Loaded query={usePorts()}>
          {(ports) => {
            const arm = ports.find(isOneArm);
            if (!arm) return <OneArmForm />;
            const next = (
              <Button look="primary" needs="operator" to="/new-tunnel">
                Make a tunnel
              </Button>
            );
            return (
              <>
                <Notice tone="good" actions={next}>
                  The port <b>{arm.name}</b> is this gateway's one arm. A new tunnel's last page has
                  the exact routes and UDP ports for the list below.
                </Notice>
                <SiteTasks inbound="each WireGuard tunnel's UDP port, and for IPsec UDP ports 500 and 4500" />
              </>
            );
          }}
        </Loaded>
      </div>
    </Page>
  );
}
