import { type Schemas, useStatus } from "../api/client";
import type { Tone } from "../ui/Bits";

export type HealthItem = Schemas["HealthItem"];

export const TONES: Record<HealthItem["severity"], Tone> = {
  critical: "bad",
  warning: "warn",
  notice: "plain",
};

/** A notice is advice on a gateway that works. */
export const isProblem = (item: HealthItem) => item.severity !== "notice";

/** The worst item that harms a tunnel's traffic. */
export const troubleOf = (items: HealthItem[], tunnel: string) =>
  items.find((item) => item.affects_traffic && item.tunnels.includes(tunnel));

/** The worst first. */
export const useHealth = () => useStatus().data?.health ?? [];
