import { useForm } from "react-hook-form";

import { api, http, type Schemas, useAppliance } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { list, splitList } from "../format";
import { Notice } from "../ui/Bits";
import { Box, type Changed, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";

type System = Schemas["System"];

function ManagementPort({ system, state }: { system: System; state: Schemas["ApplianceState"] }) {
  const values = {
    management_port: system.management_port ?? "",
    addresses: system.addresses?.join(", ") ?? "",
    gateway: system.gateway ?? "",
  };
  const form = useForm({ values });
  const change = useChange();
  const port = state.management_port;
  const nics = [...(port ? [port] : []), ...state.spare_cards];
  const choices = new Map(
    nics.map(({ mac, name, has_link }) => [
      mac,
      `${name} (${mac})${has_link === false ? ", no cable" : ""}`,
    ]),
  );
  if (system.management_port && !choices.has(system.management_port)) {
    choices.set(system.management_port, `${system.management_port}, which is not here`);
  }

  function save(typed: typeof values, changed: Changed) {
    const body = changed({
      management_port: typed.management_port || null,
      addresses: splitList(typed.addresses),
      gateway: typed.gateway.trim() || null,
    });
    return change((params) => http.PATCH("/api/v1/system", { params, body }));
  }

  return (
    <Card title="Management port" hint={port && `Now ${port.name}, at ${list(port.addresses)}.`}>
      <Form form={form} submit="Review" needs="admin" onSubmit={save}>
        <Box
          name="management_port"
          label="NIC"
          options={[["", "The one that was found at first boot"], ...choices]}
        />
        <div className="pair">
          <Box name="addresses" label="Addresses" placeholder="By DHCP" />
          <Box name="gateway" label="Router" placeholder="By DHCP" />
        </div>
      </Form>
    </Card>
  );
}

function Services({ system }: { system: System }) {
  const values = {
    host_name: system.host_name ?? "",
    dns: system.dns?.join(", ") ?? "",
    ntp: system.ntp?.join(", ") ?? "",
    ssh_keys: system.ssh_keys?.join("\n") ?? "",
  };
  const form = useForm({ values });
  const change = useChange();

  function save(typed: typeof values, changed: Changed) {
    const body = changed({
      host_name: typed.host_name.trim() || null,
      dns: splitList(typed.dns),
      ntp: splitList(typed.ntp),
      ssh_keys: typed.ssh_keys.split("\n").filter((line) => /^\s*[^\s#]/.test(line)),
    });
    return change((params) => http.PATCH("/api/v1/system", { params, body }));
  }

  return (
    <Card title="Name, time and SSH" hint="All of these use the management port.">
      <Form form={form} submit="Save" needs="admin" onSubmit={save}>
        <Box name="host_name" label="Host name" />
        <div className="pair">
          <Box name="dns" label="Name servers" placeholder="By DHCP" />
          <Box name="ntp" label="Time servers" placeholder="By DHCP, or pool.ntp.org" />
        </div>
        <Box
          name="ssh_keys"
          label="SSH public keys"
          rows={3}
          hint="One a line. Each logs in as root. With none, SSH is off."
        />
      </Form>
    </Card>
  );
}

export function Settings() {
  const system = api.useQuery("get", "/api/v1/system").data;
  return (
    <Loaded query={useAppliance()}>
      {(state) => (
        <>
          {state.seed_fault && (
            <Notice tone="warn">The seed file is not used. {state.seed_fault}</Notice>
          )}
          {system && (
            <div className="columns">
              <ManagementPort system={system} state={state} />
              <Services system={system} />
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
