import "./system.css";

import { useState } from "react";
import { useForm, useWatch } from "react-hook-form";

import { dataOf, http, type Schemas } from "../api/client";
import { ApiError, sentenceOf } from "../api/errors";
import { type Terms, useChange } from "../changes/Reviewer";
import { textOf } from "../files";
import { moment } from "../format";
import { Notice } from "../ui/Bits";
import { Box, FilePicker, Form, Tick, Ticks } from "../ui/Form";
import { Card } from "../ui/Page";
import { RestoreAccounts } from "./RestoreAccounts";

type Contents = Schemas["BackupContents"];
type Port = Schemas["BackupPort"];
type Opened = { given: Schemas["GivenBackup"]; contents: Contents };

const KEEP_DATAPLANE = "Keep this machine's mode, cores and hugepages";
const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
const boxOf = (index: number) => `device${index}` as const;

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
  const [sealed, setSealed] = useState<Schemas["Backup"]>();
  const [note, setNote] = useState<{ text: string; isBad?: boolean }>();

  async function open(given: Opened["given"]) {
    const contents = await dataOf(http.POST("/api/v1/backup/inspect", { body: given }));
    setSealed(undefined);
    onOpened({ given, contents });
  }

  async function pick(file: File) {
    onOpened(undefined);
    setSealed(undefined);
    setNote(undefined);
    form.reset();
    const backup = await backupIn(file);
    if (backup.sealed) return setSealed(backup);
    await open({ backup });
    setNote({ text: "This backup is not encrypted, so anybody could have written it." });
  }

  const refuse = (error: unknown) => setNote({ text: sentenceOf(error), isBad: true });
  return (
    <>
      <FilePicker label="Backup file" onPick={(file) => pick(file).catch(refuse)} />
      {note && <Notice tone={note.isBad ? "bad" : "plain"}>{note.text}</Notice>}
      {sealed && (
        <Form
          form={form}
          submit="Open it"
          needs="admin"
          onSubmit={({ passphrase }) => open({ backup: sealed, passphrase })}
        >
          <Box name="passphrase" label="Its passphrase" type="password" required />
        </Form>
      )}
    </>
  );
}

/** Its own device if that is here; or else that of the port which has its name here. */
function suggestedDevice(port: Port, { ports, devices }: Contents): string {
  if (port.is_here) return port.device;
  const namesake = devices.find((each) => each.port === port.name)?.device ?? "";
  return ports.some(({ device }) => device === namesake) ? "" : namesake;
}

function PortChoice(props: { port: Port; name: string; devices: Contents["devices"] }) {
  const { port, name, devices } = props;
  const options = devices.map(
    ({ device, description, port }) =>
      [device, `${device} (${port ? `now the port ${port}` : description})`] as const,
  );
  // It may be here and yet not be offered, as a memif socket is.
  const own = port.is_here ? [] : [[port.device, `${port.device} (not found here)`] as const];
  return (
    <div className="restore-port">
      <div>
        <b>{port.name}</b>{" "}
        <span className="muted">{[port.zone, ...port.addresses].join(", ")}</span>
        <p className="muted small">
          In the backup: <code>{port.device}</code>
          {!port.is_here && ", not found here"}
        </p>
      </div>
      <Box
        name={name}
        label={`Device for ${port.name}`}
        options={[["", "Choose one"], ...options, ...own]}
        required
      />
    </div>
  );
}

interface Choices extends Record<ReturnType<typeof boxOf>, string> {
  keep_dataplane: boolean;
  accounts: boolean;
  revive: string[];
}

/** The box that mends what the gateway finds wrong with the backup's document, if one does. */
function remedyFor({ pointer, remark }: Schemas["FieldError"]) {
  const [, section, index] = pointer.split("/");
  if (section === "ports" && index) return [boxOf(Number(index)), capitalised(remark)] as const;
  if (section !== "dataplane") return undefined;
  return ["keep_dataplane", `Tick this, as the backup's do not fit here: ${remark}`] as const;
}

function Choose({ given, contents, onDone }: Opened & { onDone: () => void }) {
  const { ports, devices, users_withheld: deleted } = contents;
  const form = useForm<Choices>({
    defaultValues: {
      keep_dataplane: ports.some((port) => !port.is_here),
      accounts: true,
      revive: [],
      ...Object.fromEntries(ports.map((port, i) => [boxOf(i), suggestedDevice(port, contents)])),
    },
  });
  const [addsAccounts, revived] = useWatch({ control: form.control, name: ["accounts", "revive"] });
  const change = useChange();

  function showAtBoxes(error: unknown) {
    const remedies = error instanceof ApiError ? error.problem.errors.map(remedyFor) : [];
    for (const remedy of remedies) if (remedy) form.setError(remedy[0], { message: remedy[1] });
    if (!remedies.length || remedies.includes(undefined)) throw error;
  }

  async function restore(values: Choices) {
    const chosen = ports.map((_, index) => values[boxOf(index)] as string);
    const clash = chosen.findIndex((device, index) => chosen.indexOf(device) < index);
    if (clash >= 0) {
      const message = `${ports[chosen.indexOf(chosen[clash] ?? "")]?.name} has this device already`;
      return form.setError(boxOf(clash), { message }, { shouldFocus: true });
    }
    const body = {
      ...given,
      devices: Object.fromEntries(ports.map(({ name }, index) => [name, chosen[index] ?? ""])),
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
      <fieldset>
        <legend>Its ports, on this machine's devices</legend>
        {ports.map((port, index) => (
          <PortChoice key={index} port={port} name={boxOf(index)} devices={devices} />
        ))}
        {!ports.length && <p className="muted">It has no ports.</p>}
        {ports.length > devices.length && (
          <Notice tone="warn">
            It has more ports than this machine has free devices: {ports.length} and{" "}
            {devices.length}.
          </Notice>
        )}
      </fieldset>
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
