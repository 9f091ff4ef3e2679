import "./system.css";

import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { dataOf, http, type Schemas } from "../api/client";
import { ApiError, sentenceOf } from "../api/errors";
import { type Terms, useChange } from "../changes/Reviewer";
import { textOf } from "../files";
import { capitalised, moment } from "../format";
import { Notice } from "../ui/Bits";
import { Box, FilePicker, Form, Tick, Ticks } from "../ui/Form";
import { Card } from "../ui/Page";
import { RestoreAccounts } from "./RestoreAccounts";
import {
  boxOf,
  type DeviceChoices,
  placement,
  RestoreDevices,
  suggestedChoices,
} from "./RestoreDevices";

type Contents = Schemas["BackupContents"];
type Port = Schemas["BackupPort"];
type Opened = { given: Schemas["GivenBackup"]; contents: Contents };

const KEEP_DATAPLANE = "Keep this machine's mode, cores and hugepages";

async function backupIn(file: File): Promise<Schemas["Backup"]> {
  const backup = await textOf(file)
    .then(JSON.parse)
    .catch(() => undefined);
  if (backup?.format === "penstock-backup") return backup;
  throw new Error(`${file.name} is not a Penstock backup, or is damaged.`);
}

/** One that is not encrypted opens as it is chosen. */
function OpenBackup({ onOpened }: { onOpened: (opened?: Opened) => void }) {
  const form = useForm({ defaultValues: { passphrase: "" } });
  const [encrypted, setEncrypted] = useState<Schemas["Backup"]>();
  const [note, setNote] = useState<{ text: string; isBad?: boolean }>();

  async function open(given: Opened["given"]) {
    const contents = await dataOf(http.POST("/api/v1/backup/inspect", { body: given }));
    setEncrypted(undefined);
    onOpened({ given, contents });
  }

  async function pick(file: File) {
    onOpened(undefined);
    setEncrypted(undefined);
    setNote(undefined);
    form.reset();
    const backup = await backupIn(file);
    if (backup.sealed) return setEncrypted(backup);
    await open({ backup });
    setNote({ text: "This backup is not encrypted, so anybody could have written it." });
  }

  const refuse = (error: unknown) => setNote({ text: sentenceOf(error), isBad: true });
  return (
    <>
      <FilePicker label="Backup file" onPick={(file) => pick(file).catch(refuse)} />
      {note && <Notice tone={note.isBad ? "bad" : "plain"}>{note.text}</Notice>}
      {encrypted && (
        <Form
          form={form}
          submit="Open it"
          needs="admin"
          onSubmit={({ passphrase }) => open({ backup: encrypted, passphrase })}
        >
          <Box name="passphrase" label="Its passphrase" type="password" required />
        </Form>
      )}
    </>
  );
}

interface Choices extends DeviceChoices {
  keep_dataplane: boolean;
  accounts: boolean;
  revive: string[];
}

/** The box that mends what the gateway finds wrong with the backup's document, if one does. */
function remedyFor({ pointer, remark }: Schemas["FieldError"], ports: Port[]) {
  const [, section, index] = pointer.split("/");
  const port = section === "ports" && ports[Number(index)];
  if (port) return [boxOf(port, ports), capitalised(remark)] as const;
  if (section !== "dataplane") return undefined;
  return ["keep_dataplane", `Tick this, as the backup's do not fit here: ${remark}`] as const;
}

function Choose({ given, contents, onDone }: Opened & { onDone: () => void }) {
  const { ports, users_withheld: deleted } = contents;
  const form = useForm<Choices>({
    defaultValues: {
      keep_dataplane: ports.some((port) => !port.is_here),
      accounts: true,
      revive: [],
      ...suggestedChoices(contents),
    },
  });
  const [addsAccounts, revived] = useWatch({ control: form.control, name: ["accounts", "revive"] });
  const change = useChange();

  function showAtBoxes(error: unknown) {
    const remedies =
      error instanceof ApiError ? error.problem.errors.map((each) => remedyFor(each, ports)) : [];
    for (const remedy of remedies) if (remedy) form.setError(remedy[0], { message: remedy[1] });
    if (!remedies.length || remedies.includes(undefined)) throw error;
  }

  async function restore(values: Choices) {
    const { devices, members, clash } = placement(contents, values);
    if (clash) return form.setError(clash.box, { message: clash.message }, { shouldFocus: true });
    const body = {
      ...given,
      devices,
      members,
      keep_dataplane: values.keep_dataplane,
      accounts: values.accounts,
      revive: values.accounts ? values.revive : [],
    };
    const send = (params: Terms) => http.POST("/api/v1/backup/restore", { params, body });
    const details = (preview: Schemas["Restored"]) => <RestoreAccounts plan={preview} />;
    if (await change(send, { alwaysAsk: true, details }).catch(showAtBoxes)) onDone();
  }

  const plan = {
    ...contents,
    users_added: [...contents.users_added, ...revived],
    users_withheld: deleted.filter(({ name }) => !revived.includes(name)),
  };
  return (
    <Form form={form} submit="Review" needs="admin" onSubmit={restore}>
      <p>It was made on {moment(contents.created)}.</p>
      <RestoreDevices contents={contents} />
      <Tick name="keep_dataplane" label={KEEP_DATAPLANE} />
      <Tick name="accounts" label="Add the users and tokens that are missing here" />
      {addsAccounts && <RestoreAccounts plan={plan} />}
      {addsAccounts && deleted.length > 0 && (
        <Ticks
          name="revive"
          label="Revive deleted users, with their old password and role"
          options={deleted.map(({ name, role }) => [name, `${name} (${role})`])}
        />
      )}
    </Form>
  );
}

export function Restore() {
  const [opened, setOpened] = useState<Opened>();
  const [restores, setRestores] = useState(0); // a new picker forgets the chosen file
  function forget() {
    setOpened(undefined);
    setRestores(restores + 1);
  }
  return (
    <Card
      title="Restore"
      hint="Its configuration becomes a new revision, which can be rolled back."
    >
      <OpenBackup key={restores} onOpened={setOpened} />
      {opened && <Choose {...opened} onDone={forget} />}
    </Card>
  );
}
