import { useForm } from "react-hook-form";

import { api, type Schemas } from "../api/client";
import { bytes, count, list } from "../format";
import { Facts } from "../ui/Bits";
import { Box, Form, same, Tick } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Capacity } from "./Capacity";
import { CoreMap, useChangeDataplane } from "./CoreMap";
import "./hardware.css";
import { Nics } from "./Nics";

function Hugepages({ nodes }: { nodes: Schemas["Node"][] }) {
  return (
    <Card
      title="Hugepages"
      hint="Bound NICs need them. Penstock works out how many, and reserves them itself."
    >
      <Table
        label="Hugepages"
        rows={nodes.flatMap((node) => node.hugepages.map((pool) => ({ node: node.id, ...pool })))}
        empty="This kernel has no hugepages."
        columns={[
          { title: "Node", cell: (pool) => pool.node },
          { title: "Size", cell: (pool) => pool.size },
          { title: "Needed", look: "number", cell: (pool) => count(pool.needed) },
          { title: "Reserved", look: "number", cell: (pool) => count(pool.reserved) },
          {
            title: "Free",
            look: "number",
            cell: (pool) => `${count(pool.free)} of ${count(pool.total)}`,
          },
        ]}
      />
    </Card>
  );
}

function Tuning({ settings }: { settings: Schemas["Dataplane"] }) {
  const { idle, crypto, hugepages, isolate, no_iommu } = settings;
  const form = useForm({ values: { idle, crypto, hugepages, isolate, no_iommu } });
  const apply = useChangeDataplane();
  return (
    <Card title="Tuning" hint="A change here restarts the dataplane.">
      <Form
        form={form}
        submit="Review"
        needs="admin"
        onSubmit={(values, changed) => apply(changed(values))}
      >
        <div className="pair">
          <Box
            name="idle"
            label="Without traffic"
            options={[
              ["adaptive", "Sleep"],
              ["poll", "Keep polling"],
            ]}
          />
          <Box
            name="crypto"
            label="Cipher code"
            options={same(["auto", "avx512", "avx2", "libsodium"])}
          />
          <Box name="hugepages" label="Hugepage size" options={same(["auto", "2MiB", "1GiB"])} />
        </div>
        <Tick name="isolate" label="Keep interrupts and other processes off the packet cores" />
        <Tick
          name="no_iommu"
          label="Allow binding without an IOMMU, though a NIC could then write to any memory"
        />
      </Form>
    </Card>
  );
}

export default function HardwarePage() {
  const settings = api.useQuery("get", "/api/v1/dataplane");
  const plans = api.useQuery("get", "/api/v1/dataplane/plans");
  return (
    <Page title="Hardware">
      <Loaded query={api.useQuery("get", "/api/v1/hardware")}>
        {(machine) => (
          <>
            <Card title="Machine">
              <Facts
                facts={[
                  ["Processor", machine.cpu_model],
                  ["Cores", count(machine.cores.length)],
                  [
                    "Memory",
                    bytes(machine.nodes.reduce((sum, node) => sum + node.memory_mib * 2 ** 20, 0)),
                  ],
                  ["IOMMU", machine.has_iommu ? "On" : "Off"],
                  ["Crypto features", list(machine.crypto_features)],
                ]}
              />
            </Card>
            <Nics nics={machine.nics} />
            <Loaded query={plans}>
              {(found) =>
                settings.data && (
                  <CoreMap machine={machine} settings={settings.data} plans={found} />
                )
              }
            </Loaded>
            <Capacity />
            <div className="columns">
              <Hugepages nodes={machine.nodes} />
              <Loaded query={settings}>{(found) => <Tuning settings={found} />}</Loaded>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
