import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, http, type Schemas } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { CertificateFacts } from "./CertificateFacts";
import { PemBox } from "./PemBox";

type Served = Schemas["ServedCertificate"];

function Remove({ label }: { label: string }) {
  const change = useChange();
  const remove = () => change((params) => http.DELETE("/api/v1/certificate", { params }));
  return (
    <Button needs="admin" onClick={remove}>
      {label}
    </Button>
  );
}

function InUse({ served: { is_uploaded, is_unconfirmed, details, warnings } }: { served: Served }) {
  if (!details) {
    return (
      <Card title="In use">
        <p className="muted">None: on a loopback address, the gateway speaks plain HTTP.</p>
      </Card>
    );
  }
  return (
    <Card
      title="In use"
      hint="New connections get this one."
      actions={is_uploaded && <Remove label="Go back to self-signed" />}
    >
      {is_unconfirmed && (
        <Notice tone="warn">It is on trial: the previous one comes back unless you keep it.</Notice>
      )}
      {warnings.length > 0 && (
        <Notice tone={is_uploaded ? "warn" : "plain"}>{warnings.join("\n")}</Notice>
      )}
      <CertificateFacts
        details={details}
        more={[
          ["Kind", is_uploaded ? "Uploaded" : "Self-signed"],
          ["SHA-256", <code>{details.sha256}</code>],
        ]}
      />
    </Card>
  );
}

function Upload({ served, onDone }: { served: Served; onDone: () => void }) {
  const form = useForm({ defaultValues: { certificate: "", private_key: "" } });
  const change = useChange();

  async function upload({ certificate, private_key }: Record<string, string>) {
    if (!served.is_uploaded && !private_key && !certificate?.includes("PRIVATE KEY")) {
      return form.setError("private_key", { message: "Fill this in" }, { shouldFocus: true });
    }
    const body = { certificate, private_key: private_key || undefined };
    if (await change((params) => http.PUT("/api/v1/certificate", { params, body }))) onDone();
  }

  return (
    <Card
      title="Upload another"
      hint="Then reload this page and keep the change, or it is rolled back."
    >
      <Form form={form} submit="Review" needs="admin" onSubmit={upload}>
        <PemBox
          name="certificate"
          picker="Certificate file"
          label="Certificate, with its chain, as PEM"
          hint="The file may be PEM, DER or PKCS #7, in any order, and may hold the key too."
          required
        />
        <PemBox
          name="private_key"
          picker="Key file"
          label="Private key, as PEM"
          type="password"
          hint={served.is_uploaded && "Leave it empty if the renewal has the same key."}
        />
      </Form>
    </Card>
  );
}

export function Certificate() {
  const query = api.useQuery("get", "/api/v1/certificate");
  const [uploads, setUploads] = useState(0); // a new form also forgets the chosen files
  return (
    <div className="stack narrow">
      <Loaded query={query}>
        {(served) => (
          <>
            <InUse served={served} />
            {served.unused && (
              <Card
                title="Stored, and not in use"
                hint="It is served once the gateway listens on another address."
                actions={<Remove label="Remove it" />}
              >
                <CertificateFacts details={served.unused} />
              </Card>
            )}
            <Upload key={uploads} served={served} onDone={() => setUploads(uploads + 1)} />
          </>
        )}
      </Loaded>
    </div>
  );
}
