import "./capture.css";

import { Square } from "lucide-react";
import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { api, http, type Schemas, useStatus } from "../api/client";
import { ApiError } from "../api/errors";
import { downloadReply } from "../files";
import { count, numberOrNull, plural, shortList } from "../format";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, Form, Ticks } from "../ui/Form";
import { Card } from "../ui/Page";
import { useNarrowed } from "../ui/Search";

const CARRIES = { inside: "cleartext", outside: "encrypted", both: "one arm" };
const ENDINGS: Record<string, string> = {
  seconds: "Its time ran out.",
  packets: "It reached its limit of packets.",
  memory: "It filled its 16 MiB.",
  stop: "It was stopped.",
};

const lossOf = (lost: number) =>
  lost ? ` ${plural(lost, "packet")} overflowed a port's queue before the filter saw them.` : "";

function Progress({ running }: { running: Schemas["CaptureProgress"] }) {
  const { interfaces, seconds, most_seconds, packets, most_packets, lost } = running;
  async function stop() {
    await http.POST("/api/v1/diagnostics/capture/stop").catch((error) => {
      const hasEnded = error instanceof ApiError && error.problem.status === 409;
      if (!hasEnded) throw error;
    });
  }
  return (
    <Notice
      actions={
        <Button icon={<Square />} needs="admin" onClick={stop}>
          Stop
        </Button>
      }
    >
      Capturing on {shortList(interfaces)}: {plural(packets, "packet")} after{" "}
      {count(Math.floor(seconds))} of {most_seconds} s.{lossOf(lost)}
      <progress
        aria-label="The capture's progress"
        value={Math.max(seconds / most_seconds, packets / most_packets)}
      />
    </Notice>
  );
}

function Result({ headers }: { headers: Headers }) {
  const packets = Number(headers.get("Penstock-Packets"));
  const lost = Number(headers.get("Penstock-Lost"));
  return (
    <Notice tone={packets && !lost ? "good" : "warn"}>
      <b>{packets ? `Saved ${plural(packets, "packet")}.` : "The saved file has no packets."}</b>{" "}
      {ENDINGS[headers.get("Penstock-Ended-By") ?? ""]}
      {lossOf(lost)}
    </Notice>
  );
}

export function Capture({ ports }: { ports: Schemas["Port"][] }) {
  const defaultValues = {
    interfaces: ports.slice(0, 1).map(({ name }) => name),
    filter: "",
    seconds: "30",
    packets: "1000",
    snap_length: "256",
  };
  const form = useForm({ defaultValues });
  const [result, setResult] = useState<Headers>();
  const { isSubmitting } = form.formState;
  const { tunnels = [], ipsec = [] } = useStatus().data ?? {};
  const state = api.useQuery(
    "get",
    "/api/v1/diagnostics/capture",
    {},
    { refetchInterval: (query) => (isSubmitting || query.state.data?.running ? 500 : 5000) },
  );
  const { options, searchBox } = useNarrowed(
    "Search ports and tunnels",
    [
      ...ports.map(({ name, zone }) => [name, `port, ${CARRIES[zone]}`] as const),
      ...[...tunnels, ...ipsec].map(({ name }) => [name, "tunnel, cleartext"] as const),
    ].map(([name, kind]) => [name, `${name} (${kind})`] as const),
    useWatch({ control: form.control, name: "interfaces" }) || [],
  );

  async function capture(values: typeof defaultValues) {
    setResult(undefined);
    const body = {
      interfaces: values.interfaces,
      filter: values.filter,
      seconds: numberOrNull(values.seconds),
      packets: numberOrNull(values.packets),
      snap_length: numberOrNull(values.snap_length),
    };
    const reply = http.POST("/api/v1/diagnostics/capture/export", { body, parseAs: "blob" });
    await downloadReply(reply);
    await state.refetch(); // so that the progress goes as the result comes
    setResult((await reply).response.headers);
  }

  return (
    <Card title="Packet capture" hint="One file for Wireshark. It is entered in the audit log.">
      <Form form={form} submit="Capture" needs="admin" onSubmit={capture}>
        {searchBox}
        <div className="capture-interfaces">
          <Ticks name="interfaces" label="Ports and tunnels" options={options} />
        </div>
        <Box
          name="filter"
          label="Filter"
          placeholder="host 10.2.0.5 and tcp port 443"
          hint="In pcap's syntax, as for tcpdump. Leave it empty for every packet."
        />
        <div className="capture-limits">
          <Box name="seconds" label="Seconds, at most" inputMode="numeric" />
          <Box name="packets" label="Packets, at most" inputMode="numeric" />
          <Box name="snap_length" label="Bytes of each" inputMode="numeric" />
        </div>
      </Form>
      {state.data?.running && <Progress running={state.data.running} />}
      <div role="status">{result && <Result headers={result} />}</div>
    </Card>
  );
}
