import "./system.css";

import { useForm, useWatch } from "react-hook-form";

import { http } from "../api/client";
import { downloadReply } from "../files";
import { Notice } from "../ui/Bits";
import { Form, Tick } from "../ui/Form";
import { Card } from "../ui/Page";
import { isTypedTwice, NewSecret } from "./NewSecret";
import { Restore } from "./Restore";

function Save() {
  const defaultValues = { passphrase: "", again: "", unencrypted: false };
  const form = useForm({ defaultValues });
  const isUnencrypted = useWatch({ control: form.control, name: "unencrypted" });
  async function save({ passphrase, unencrypted }: typeof defaultValues) {
    if (!unencrypted && !passphrase) {
      return form.setError("passphrase", { message: "Fill this in" }, { shouldFocus: true });
    }
    if (!unencrypted && !isTypedTwice(form, passphrase)) return;
    const body = { passphrase: unencrypted ? null : passphrase };
    await downloadReply(http.POST("/api/v1/backup", { body, parseAs: "blob" }));
  }
  return (
    <Card
      title="Back up"
      hint="One file, with the configuration, its keys, and the users and tokens."
    >
      <Form form={form} submit="Download a backup" onSubmit={save}>
        {isUnencrypted ? (
          <Notice tone="warn">Whoever has the file will have the gateway's keys.</Notice>
        ) : (
          <NewSecret
            name="passphrase"
            label="Passphrase"
            hint="Nobody can restore the backup without it."
          />
        )}
        <Tick name="unencrypted" label="Do not encrypt it" />
      </Form>
    </Card>
  );
}

export const Backup = () => (
  <div className="columns backup-cards">
    <Save />
    <Restore />
  </div>
);
