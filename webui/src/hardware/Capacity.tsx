import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { dataOf, http, type Schemas } from "../api/client";
import { ago, bitRate, nanoseconds, packetRate } from "../format";
import { Facts, Notice } from "../ui/Bits";
import { Box, Form, same } from "../ui/Form";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";

type Forecast = Schemas["Forecast"];

const FIRST_QUESTION = {
  server: "this",
  size: "1420",
  cores: "8",
  l3_cores: "",
  ghz: "2.5",
  crypto: "avx512" as Forecast["crypto"],
  line_gbps: "40",
  pcie_gbps: "63",
  card_mpps: "37",
};

/** Passed on as it was typed, for the server to read or refuse. */
const typed = (text: string) => (text.trim() || undefined) as unknown as number;

function ask({ server, crypto, ...boxes }: typeof FIRST_QUESTION) {
  const size = typed(boxes.size);
  if (server === "this") return http.GET("/api/v1/capacity", { params: { query: { size } } });
  const query = {
    size,
    crypto,
    cores: typed(boxes.cores),
    l3_cores: typed(boxes.l3_cores),
    ghz: typed(boxes.ghz),
    line_gbps: typed(boxes.line_gbps),
    pcie_gbps: typed(boxes.pcie_gbps),
    card_mpps: typed(boxes.card_mpps),
  };
  return http.GET("/api/v1/capacity/described", { params: { query } });
}

const rate = ({ mpps, gbps }: Schemas["Rate"]) =>
  `${packetRate(mpps * 1e6)}, ${bitRate(gbps * 1e9)}`;

function driverCost({ source, ns, measured_at }: Schemas["DriverCost"]) {
  const origin = measured_at ? `measured ${ago(measured_at)}` : source;
  return `${nanoseconds(ns)} a packet, ${origin}`;
}

function Answer({ answer }: { answer: Forecast }) {
  function cores(needed: number | null) {
    if (needed === null) return "Out of reach";
    return needed > answer.measured_cores ? `${needed} (projection)` : needed;
  }
  return (
    <div className="stack" role="status">
      <Notice>{answer.summary}</Notice>
      <Facts
        facts={[
          ["Encrypting", rate(answer)],
          ["Decrypting", rate(answer.opening)],
          ["Drivers", driverCost(answer.driver)],
          ["Threads", answer.placement],
        ]}
      />
      <Table
        label="Cores needed"
        rows={answer.needs}
        empty=""
        columns={[
          { title: "To fill", cell: (need) => `${need.line_gbps} Gbit/s` },
          { title: "Packets", look: "number", cell: (need) => packetRate(need.mpps * 1e6) },
          { title: "Cores, one tunnel", look: "number", cell: (need) => cores(need.one_tunnel) },
          { title: "Many tunnels", look: "number", cell: (need) => cores(need.many_tunnels) },
        ]}
      />
      <p className="muted small">{answer.notes.join(" ")}</p>
    </div>
  );
}

export function Capacity() {
  const form = useForm({ defaultValues: FIRST_QUESTION });
  const [answer, setAnswer] = useState<Forecast>();
  const isDescribed = useWatch({ control: form.control, name: "server" }) !== "this";
  return (
    <Card
      title="Capacity"
      hint="What a server will carry with WireGuard. For this one, the first estimate takes a few seconds of a spare core, or else of a packet core."
    >
      <div className="columns">
        <Form
          form={form}
          submit="Estimate"
          onSubmit={async (question) => {
            setAnswer(undefined);
            setAnswer(await dataOf(ask(question)));
          }}
        >
          <div className="pair">
            <Box
              name="server"
              label="Server"
              options={[
                ["this", "This one"],
                ["described", "Another"],
              ]}
            />
            <Box name="size" label="Packet size, bytes" inputMode="numeric" required />
            {isDescribed && (
              <>
                <Box name="cores" label="Packet cores" inputMode="numeric" required />
                <Box
                  name="l3_cores"
                  label="Cores that share an L3"
                  hint="8 in most EPYCs; empty for all"
                  inputMode="numeric"
                />
                <Box name="ghz" label="Nominal clock, GHz" inputMode="decimal" />
                <Box
                  name="crypto"
                  label="Best cipher code"
                  options={same(["avx512", "avx2", "libsodium"])}
                />
                <Box name="line_gbps" label="Line, Gbit/s" inputMode="decimal" />
                <Box name="pcie_gbps" label="PCIe slot, Gbit/s" hint="PCIe 3 x8 has 63" />
                <Box name="card_mpps" label="NIC, Mpps" hint="An XL710 does 37" />
              </>
            )}
          </div>
        </Form>
        {answer && <Answer answer={answer} />}
      </div>
    </Card>
  );
}
