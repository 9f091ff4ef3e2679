import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { api, dataOf, http, type Schemas } from "../api/client";
import { Notice } from "../ui/Bits";
import { Box, Form } from "../ui/Form";
import { Card } from "../ui/Page";
import { useNarrowed } from "../ui/Search";

function Result({ result }: { result: Schemas["PingResult"] }) {
  const { sent, received, times_ms, address, source, path, detail } = result;
  const times = times_ms.map((time) => (time === null ? "lost" : `${time.toFixed(2)} ms`));
  return (
    <Notice tone={received === sent ? "good" : received ? "warn" : "bad"} isQuiet>
      <b>
        {received} of {sent} answered.
      </b>{" "}
      {received > 0 && times.join(", ")}
      {detail && <div>{detail}</div>}
      {source && (
        <div className="small">
          From {source} to {address}
          {path && `, ${path}`}.
        </div>
      )}
    </Notice>
  );
}

export function Ping() {
  const defaultValues = { address: "", source: "" };
  const form = useForm({ defaultValues });
  const [result, setResult] = useState<Schemas["PingResult"]>();
  const sources = api.useQuery("get", "/api/v1/diagnostics/ping/sources").data?.items ?? [];
  const { options, searchBox } = useNarrowed(
    "Search the gateway's addresses",
    sources.map((s) => [s.address, `${s.address} (${s.kind} ${s.interface})`] as const),
    [useWatch({ control: form.control, name: "source" })],
  );
  async function ping({ address, source }: typeof defaultValues) {
    setResult(undefined);
    const body = { address: address.trim(), source: source || null };
    setResult(await dataOf(http.POST("/api/v1/diagnostics/ping", { body })));
  }
  return (
    <Card title="Ping" hint="From the gateway itself.">
      <Form form={form} submit="Ping" needs="operator" onSubmit={ping}>
        <Box name="address" label="Address" placeholder="10.2.0.1, or a host name" required />
        {searchBox}
        <Box
          name="source"
          label="From"
          hint="To test a tunnel as the LAN uses it, choose the LAN's address."
          options={[["", "The address that the route gives"], ...options]}
        />
      </Form>
      <div role="status">{result && <Result result={result} />}</div>
    </Card>
  );
}
