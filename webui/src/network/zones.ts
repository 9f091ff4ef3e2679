import { type Schemas, usePorts, useStatus } from "../api/client";

export type Port = Schemas["Port"];
type Zone = Exclude<Port["zone"], "both">;

export const ZONE_NAMES = { inside: "Inside", outside: "Outside", both: "One arm" } as const;

export const isOneArm = (port: Port) => port.zone === "both";

/** One arm is in both zones, so nothing else compares a port's `zone`. */
export const isIn = (zone: Zone) => (port: Port) => port.zone === zone || isOneArm(port);

/** The fixed and leased addresses of some ports, with no prefix length. Undefined until read. */
export function useAddresses(isWanted: (port: Port) => boolean): string[] | undefined {
  const ports = usePorts().data;
  const states = useStatus().data?.ports;
  if (!ports || !states) return undefined;
  const leases = new Map(states.map(({ name, lease }) => [name, lease]));
  return ports
    .filter(isWanted)
    .flatMap(({ name, addresses = [] }) => addresses.concat(leases.get(name) ?? []))
    .map((address) => address.replace(/\/\d+$/, ""));
}

export const useHasOneArm = () => Boolean(usePorts().data?.some(isOneArm));
