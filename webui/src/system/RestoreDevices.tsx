import { useWatch } from "react-hook-form";

import type { Schemas } from "../api/client";
import { plural, shortList } from "../format";
import { Notice } from "../ui/Bits";
import { Box } from "../ui/Form";

type Contents = Schemas["BackupContents"];
type Port = Schemas["BackupPort"];
type Bond = Schemas["BackupBond"];
type Former = Schemas["BackupDevice"];
type Option = readonly [string, string];

/** One box for each of the backup's devices, whose ports move together, and for each member. */
export type DeviceChoices = Record<`device${string}`, string>;

const LEFT_OUT = "none";

const deviceOf = (bond: Bond) => `bond:${bond.name}`;
const memberBox = (bond: number, member: number) => `device${bond}-${member}` as const;
const firstOnEachDevice = (ports: Port[]) =>
  ports.filter((port) => port === ports.find(({ device }) => device === port.device));

export const boxOf = (port: Port, ports: Port[]) =>
  `device${ports.findIndex(({ device }) => device === port.device)}` as const;

/** Its own device if that is here, or is a bond; or else that of the port with its name here. */
function suggestedDevice(port: Port, { ports, bonds, devices }: Contents): string {
  if (port.is_here || bonds.map(deviceOf).includes(port.device)) return port.device;
  const namesake = devices.find((each) => each.port === port.name)?.device ?? "";
  const taken = [...ports, ...bonds.flatMap((bond) => bond.members)];
  return taken.some(({ device }) => device === namesake) ? "" : namesake;
}

export function suggestedChoices(contents: Contents): DeviceChoices {
  const { ports, bonds } = contents;
  return Object.fromEntries([
    ...firstOnEachDevice(ports).map((p) => [boxOf(p, ports), suggestedDevice(p, contents)]),
    ...bonds.flatMap(({ members }, b) =>
      members.map(({ device, is_here }, m) => [memberBox(b, m), is_here ? device : ""]),
    ),
  ]);
}

/** A restore leaves out a bond that all its ports have left. */
function isKept(bond: Bond, { ports }: Contents, choices: Partial<DeviceChoices>) {
  const firsts = firstOnEachDevice(ports);
  return (
    firsts.some((port) => choices[boxOf(port, ports)] === deviceOf(bond)) ||
    !firsts.some((port) => port.device === deviceOf(bond))
  );
}

/** The request's `devices` and `members`, and the first box that clashes with an earlier one. */
export function placement(contents: Contents, choices: DeviceChoices) {
  const { ports, bonds } = contents;
  const devices: Record<string, string> = {};
  const members: Record<string, string[]> = {};
  const claims: { device: string; vlan?: number | null; by: string }[] = [];
  let clash: { box: keyof DeviceChoices; message: string } | undefined;

  /** A member has no `vlan`, as it takes the whole NIC. */
  function claim(box: keyof DeviceChoices, by: string, vlan?: number | null) {
    const device = choices[box] ?? "";
    const rival = claims.find(
      (other) =>
        other.device === device && (other.vlan === vlan || [other.vlan, vlan].includes(undefined)),
    );
    if (rival) clash ??= { box, message: `${rival.by} has this device already` };
    claims.push({ device, vlan, by });
    return device;
  }

  for (const port of ports) devices[port.name] = claim(boxOf(port, ports), port.name, port.vlan);
  for (const [b, bond] of bonds.entries()) {
    if (!isKept(bond, contents, choices) || !bond.members.length) continue;
    const boxes = bond.members.map((_, m) => memberBox(b, m));
    const kept = boxes.filter((box) => choices[box] !== LEFT_OUT);
    if (!kept.length) clash ??= { box: memberBox(b, 0), message: "A bond needs a member" };
    members[bond.name] = kept.map((box) => claim(box, `The bond ${bond.name}`));
  }
  return { devices, members, clash };
}

interface ChoiceProps {
  box: string;
  label: string;
  title: string;
  about: string;
  former: Former;
  options: Option[];
}

function Choice({ box, label, title, about, former, options }: ChoiceProps) {
  // It may be here and yet not be offered, as a memif socket is.
  const isOffered = options.some(([device]) => device === former.device);
  const own = isOffered ? [] : [[former.device, `${former.device} (not found here)`] as const];
  return (
    <div className="restore-port">
      <div>
        <b>{title}</b> <span className="muted">{about}</span>
        <p className="muted small">
          In the backup: <code>{former.device}</code>
          {!isOffered && ", not found here"}
        </p>
      </div>
      <Box name={box} label={label} options={[["", "Choose one"], ...options, ...own]} required />
    </div>
  );
}

export function RestoreDevices({ contents }: { contents: Contents }) {
  const { ports, bonds, devices } = contents;
  const choices = useWatch<DeviceChoices>();
  const here = devices.map(({ device, description, port }): Option => [
    device,
    `${device} (${port ? `now the port ${port}` : description})`,
  ]);
  const theirBonds = bonds.map((bond): Option => [
    deviceOf(bond),
    `${deviceOf(bond)} (the backup's bond)`,
  ]);
  const nics = here.filter(([device]) => device.startsWith("pci:"));
  const firsts = firstOnEachDevice(ports);
  return (
    <>
      <fieldset>
        <legend>Its ports, on this machine's devices</legend>
        {firsts.map((first) => {
          const sharing = ports.filter(({ device }) => device === first.device);
          const names = shortList(sharing.map(({ name }) => name));
          const facts = [first.zone, first.vlan && `VLAN ${first.vlan}`, ...first.addresses];
          return (
            <Choice
              key={first.device}
              box={boxOf(first, ports)}
              label={`Device for ${names}`}
              title={names}
              about={sharing.length > 1 ? "share a device" : facts.filter(Boolean).join(", ")}
              former={first}
              options={[...theirBonds, ...here]}
            />
          );
        })}
        {!ports.length && <p className="muted">It has no ports.</p>}
        {firsts.length > devices.length && (
          <Notice tone="warn">
            Its ports are on {plural(firsts.length, "device")}, and this machine has{" "}
            {devices.length} for them.
          </Notice>
        )}
      </fieldset>
      {bonds.map((bond, b) =>
        isKept(bond, contents, choices) ? (
          <fieldset key={b}>
            <legend>The bond {bond.name}, on this machine's NICs</legend>
            {bond.members.map((member, m) => (
              <Choice
                key={m}
                box={memberBox(b, m)}
                label={`NIC for member ${m + 1} of ${bond.name}`}
                title={`Member ${m + 1}`}
                about=""
                former={member}
                options={[...nics, [LEFT_OUT, "Leave it out"]]}
              />
            ))}
          </fieldset>
        ) : (
          <p key={b} className="muted">
            The bond {bond.name} is left out, as its ports have moved.
          </p>
        ),
      )}
    </>
  );
}
