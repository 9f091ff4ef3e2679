import { useState } from "react";
import { useForm } from "react-hook-form";
import { Link } from "wouter";

import { api, http, queries, type Schemas } from "../api/client";
import { useRefusal } from "../api/session";
import { downloadReply } from "../files";
import { Code, Notice } from "../ui/Bits";
import { Box, Form } from "../ui/Form";
import { Card } from "../ui/Page";

type Settings = Schemas["ScrapeSettings"];

const SETTINGS = "/api/v1/monitoring/scrape";
const COMMANDS = `unzip penstock-prometheus.zip -d penstock
prometheus --config.file penstock/prometheus.yml`;
const RENEWAL = {
  certificate:
    "It trusts this very certificate: when you replace that, download penstock.crt and" +
    " prometheus.yml again. The token stays good.",
  issuer:
    "It trusts the certificate's CA, so a renewal by that CA with the same names needs nothing.",
};

function Verification({ settings: { url, trusts, server_name } }: { settings: Settings }) {
  if (url.startsWith("http:")) {
    return <p>The gateway speaks plain HTTP on loopback, so run Prometheus on its machine.</p>;
  }
  if (!trusts) return <p>Prometheus verifies your proxy's certificate by its system's CAs.</p>;
  return (
    <p>
      Prometheus verifies the gateway's certificate
      {server_name && (
        <>
          {" "}
          by the name <code>{server_name}</code>, as it lacks this address
        </>
      )}
      . {RENEWAL[trusts]}
    </p>
  );
}

/** One download, which Prometheus runs on as it is. */
export function Scrape() {
  const defaultValues = { url: location.origin, token_name: "Prometheus" };
  const form = useForm({ defaultValues });
  const [saved, setSaved] = useState<typeof defaultValues>();
  const query = { url: saved?.url ?? location.origin };
  const settings = api.useQuery("get", SETTINGS, { params: { query } }).data;
  const isRefused = useRefusal("admin");

  async function save(body: typeof defaultValues) {
    await downloadReply(http.POST("/api/v1/monitoring/export", { body, parseAs: "blob" }));
    setSaved(body);
    void queries.invalidateQueries();
  }

  return (
    <Card
      title="Scrape from your own Prometheus"
      hint="One archive: the scrape config, the alert rules, what verifies this gateway, and a new viewer's token."
    >
      {settings?.obstacle ? (
        <Notice tone="warn">{settings.obstacle}</Notice>
      ) : (
        settings && <Verification settings={settings} />
      )}
      {settings?.is_unconfirmed && (
        <Notice tone="warn">
          The certificate is on trial. Keep it, or the files will not fit.
        </Notice>
      )}
      {isRefused && (
        <Notice>
          Only an admin can make the token. Ask one for this archive, or for a viewer's token to
          save as <code>penstock.token</code> beside Prometheus's files below.
        </Notice>
      )}
      <Form form={form} submit="Download with a new token" needs="admin" onSubmit={save}>
        {!isRefused && (
          <div className="pair">
            <Box name="url" label="This gateway, as Prometheus reaches it" required />
            <Box name="token_name" label="Token's name" required />
          </div>
        )}
      </Form>
      {saved && (
        <>
          <Notice tone="good">
            The token {saved.token_name} is in that archive, and is not shown again. You can revoke
            it under <Link href="/system/tokens">Tokens</Link>. Run Prometheus as the user who
            unpacks it, or give <code>penstock.token</code> to its user.
          </Notice>
          <Code text={COMMANDS} what="the commands" />
        </>
      )}
    </Card>
  );
}
