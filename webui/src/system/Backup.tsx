import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { http, type Schemas } from "../api/client";
import { type Terms, useChange } from "../changes/Reviewer";
import { downloadReply, textOf } from "../files";
import { splitList } from "../format";
import { PASSWORD_HINT } from "../shell/Entrance";
import { Notice } from "../ui/Bits";
import { Box, FilePicker, Form, Tick } from "../ui/Form";
import { Card } from "../ui/Page";

function Save() {
  const defaultValues = { passphrase: "", repeated: "", unencrypted: false };
  const form = useForm({ defaultValues });
  const isUnencrypted = useWatch({ control: form.control, name: "unencrypted" });
  async function save({ passphrase, repeated, unencrypted }: typeof defaultValues) {
    const refuse = (name: "passphrase" | "repeated", message: string) =>
      form.setError(name, { message }, { shouldFocus: true });
    if (!unencrypted && !passphrase) return refuse("passphrase", "Fill this in");
    if (!unencrypted && repeated !== passphrase) return refuse("repeated", "The two differ");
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
          <>
            <Box
              name="passphrase"
              label="Passphrase"
              type="password"
              autoComplete="new-password"
              hint={`${PASSWORD_HINT} Nobody can restore the backup without it.`}
            />
            <Box
              name="repeated"
              label="Passphrase again"
              type="password"
              autoComplete="new-password"
            />
          </>
        )}
        <Tick name="unencrypted" label="Do not encrypt it" />
      </Form>
    </Card>
  );
}

async function backupIn(file?: File): Promise<Schemas["Backup"]> {
  if (!file) throw new Error("Choose a backup file.");
  try {
    return JSON.parse(await textOf(file));
  } catch {
    throw new Error(`${file.name} is not a Penstock backup, or is damaged.`);
  }
}

const WHY_WITHHELD = {
  revoked: "it was revoked",
  expired: "it has expired",
  owner_deleted: "its owner was deleted",
};

function accountNotes(preview: Schemas["Restored"]): string[] {
  return [
    ...preview.users_added.map((name) => `The user ${name} is added, and a rollback leaves them.`),
    ...preview.tokens_added.map((name) => `The token ${name} is added, and a rollback leaves it.`),
    ...preview.users_withheld.map(
      ({ name }) => `The deleted user ${name} is left out. To add them, cancel and tick the name.`,
    ),
    ...preview.tokens_withheld.map(
      ({ name, reason }) => `The token ${name} is left out: ${WHY_WITHHELD[reason]}.`,
    ),
  ];
}

function Restore() {
  const defaultValues = { passphrase: "", devices: "", keep_dataplane: false, accounts: true };
  const form = useForm({ defaultValues });
  const [file, setFile] = useState<File>();
  // The file's users who were deleted here, as a review has found them, and those to revive.
  const [deleted, setDeleted] = useState<Schemas["User"][]>([]);
  const [revive, setRevive] = useState<string[]>([]);
  const addsAccounts = useWatch({ control: form.control, name: "accounts" });
  const change = useChange();

  function forgetDeleted() {
    setDeleted([]);
    setRevive([]);
  }

  function pick(picked: File) {
    setFile(picked);
    forgetDeleted();
  }

  function notesOn(preview: Schemas["Restored"]) {
    setDeleted([...deleted.filter(({ name }) => revive.includes(name)), ...preview.users_withheld]);
    return accountNotes(preview);
  }

  const toggle = (name: string) =>
    setRevive(revive.includes(name) ? revive.filter((each) => each !== name) : [...revive, name]);

  async function restore(values: typeof defaultValues) {
    const pairs = splitList(values.devices.replace(/\s*=\s*/g, "=")).map((pair) => [
      ...pair.split("="),
      "",
    ]);
    const body = {
      ...values,
      backup: await backupIn(file),
      passphrase: values.passphrase || null,
      devices: Object.fromEntries(pairs),
      revive: values.accounts ? revive : [],
    };
    const send = (params: Terms) => http.POST("/api/v1/backup/restore", { params, body });
    if (await change(send, { alwaysAsk: true, also: notesOn })) forgetDeleted();
  }

  return (
    <Card
      title="Restore"
      hint="Its configuration becomes a new revision, which can be rolled back."
    >
      <Form form={form} submit="Review" onSubmit={restore}>
        <FilePicker label="Backup file" onPick={pick} />
        <Box name="passphrase" label="Its passphrase" type="password" />
        <Box
          name="devices"
          label="Devices on this machine"
          placeholder="lan=linux:eth1, wan=pci:0000:3b:00.0"
          hint="Only for ports whose devices differ here."
        />
        <Tick name="keep_dataplane" label="Keep this machine's mode, cores and hugepages" />
        <Tick name="accounts" label="Add the users and tokens that are missing here" />
        {addsAccounts && deleted.length > 0 && (
          <fieldset>
            <legend>Revive deleted users, with their old password and role</legend>
            {deleted.map(({ name, role }) => (
              <label key={name} className="tick">
                <input
                  type="checkbox"
                  checked={revive.includes(name)}
                  onChange={() => toggle(name)}
                />
                <span>
                  {name} ({role})
                </span>
              </label>
            ))}
          </fieldset>
        )}
      </Form>
    </Card>
  );
}

export const Backup = () => (
  <div className="columns">
    <Save />
    <Restore />
  </div>
);
