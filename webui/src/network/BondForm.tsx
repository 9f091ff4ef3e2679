import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, http, type Schemas, useBonds, usePorts } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { Notice } from "../ui/Bits";
import { Box, type Changed, Form, Ticks } from "../ui/Form";
import { Loaded } from "../ui/Loaded";

export type Bond = Schemas["Bond"];

const MODES = [
  ["lacp", "LACP (802.3ad)"],
  ["active-backup", "Active-backup"],
] as const;

/** The bond's own members in their order, then the NICs that nothing else has. */
function Members({ own, nics }: { own: string[]; nics: Schemas["Nic"][] }) {
  const taken = new Set([
    ...(usePorts().data ?? []).map((port) => port.device),
    ...(useBonds().data ?? []).flatMap((bond) => bond.members),
  ]);
  const here = new Map(nics.map((nic) => [`pci:${nic.address}`, nic]));
  const free = [...here].flatMap(([device, nic]) =>
    nic.refusal || taken.has(device) ? [] : device,
  );
  const options = [...new Set([...own, ...free])].map((device) => {
    const nic = here.get(device);
    const link = nic?.link_up === false && "no link";
    const about = nic ? [nic.model, nic.interface, link].filter(Boolean) : ["not found here"];
    return [device, `${device} (${about.join(", ")})`] as const;
  });
  return (
    <>
      <Ticks name="members" label="Members" options={options} />
      {!options.length && (
        <Notice tone="warn">
          No PCI NIC is free: the Hardware page says why. A bond that is made in Linux needs no
          entry here, as it is a linux: device.
        </Notice>
      )}
    </>
  );
}

export function BondForm({ bond, close }: { bond?: Bond; close: () => void }) {
  const [defaultValues] = useState({
    name: bond?.name ?? "",
    mode: bond?.mode ?? "lacp",
    members: bond?.members ?? [],
  });
  const form = useForm({ defaultValues });
  const hardware = api.useQuery("get", "/api/v1/hardware");
  const change = useChange();

  async function save(body: typeof defaultValues, changed: Changed) {
    if (!body.members.length) return form.setError("members", { message: "Choose a NIC" });
    const done = await change((terms) =>
      bond
        ? http.PATCH("/api/v1/bonds/{name}", {
            params: { ...terms, path: { name: bond.name } },
            body: changed(body),
          })
        : http.POST("/api/v1/bonds", { params: terms, body }),
    );
    if (done) close();
  }

  return (
    <Form form={form} submit={bond ? "Save" : "Add the bond"} onSubmit={save} onCancel={close}>
      <div className="pair">
        <Box
          name="name"
          label="Name"
          placeholder="uplink"
          required
          hint="A port uses it as the device bond:NAME."
        />
        <Box
          name="mode"
          label="Mode"
          options={MODES}
          hint="LACP uses all members, and needs LACP on the switch. Active-backup uses one at a time."
        />
      </div>
      <Loaded query={hardware}>
        {({ nics }) => <Members own={defaultValues.members} nics={nics} />}
      </Loaded>
    </Form>
  );
}
