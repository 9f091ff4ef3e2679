import { usePorts, useStatus } from "../api/client";

/** The outside ports' addresses, fixed or leased. Undefined until they are read. */
export function useOutsideAddresses(): string[] | undefined {
  const ports = usePorts().data;
  const states = useStatus().data?.ports;
  if (!ports || !states) return undefined;
  return [
    ...ports.flatMap((port) => (port.zone === "outside" ? (port.addresses ?? []) : [])),
    ...states.flatMap((port) => port.lease ?? []),
  ];
}
