/** Numbers and times, as every page writes them. */

const three = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(value: number, step: number, units: string[]): string {
  let index = 0;
  for (; value >= 999.5 && index < units.length - 1; index++) value /= step;
  return `${three.format(Number(value.toFixed(2)))} ${units[index]}`;
}

export const bitRate = (value: number) =>
  scaled(value, 1000, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s"]);
export const packetRate = (value: number) => scaled(value, 1000, ["pps", "kpps", "Mpps"]);
export const bytes = (value: number) =>
  scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
export const microseconds = (value: number) => scaled(value, 1000, ["µs", "ms", "s"]);
export const nanoseconds = (value: number) => scaled(value, 1000, ["ns", "µs", "ms"]);
export const percent = (share: number) => `${Math.round(100 * share)}%`;
export const count = (value: number) => Math.round(value).toLocaleString("en");
export const plural = (value: number, noun: string) =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name: string) => capitalised(name.replaceAll("_", " "));
export const list = (items?: readonly unknown[] | null) => (items?.length ? items.join(", ") : "–");

export function shortList(items: readonly unknown[] = [], most = 3): string {
  const more = items.length - most;
  return list(items.slice(0, most)) + (more > 0 ? ` and ${count(more)} more` : "");
}

export const moment = (time: string | number) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const clockTime = (time: number) =>
  new Date(time).toLocaleTimeString(undefined, { hour12: false });

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function ago(time?: string | null): string {
  if (!time) return "Never";
  const seconds = Math.max(0, (Date.now() - new Date(time).getTime()) / 1000);
  return seconds < 129_600 ? `${duration(seconds)} ago` : moment(time);
}

export const isIpv6 = (address: string) => address.includes(":");

/** What was typed into a box for several addresses. */
export const splitList = (text: string) => text.split(/[\s,;]+/).filter(Boolean);

/** What was typed into a box for a number. Anything else is passed on, for the server to refuse. */
export const numberOrNull = (text: string) =>
  (text.trim() === "" ? null : /^\s*\d+\s*$/.test(text) ? Number(text) : text) as number;
