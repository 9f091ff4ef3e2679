/** Between what a peer's file holds and what is typed into a form. */

import { ApiError } from "../api/errors";
import { splitList } from "../format";
import type { Peer } from "./peer";

/** `inside` are the gateway's own subnets, which a file has unless others are chosen. */
export const choiceValues = (inside: string[], peer?: Peer) => ({
  subnets: (peer?.file_subnets ?? inside).filter((subnet) => inside.includes(subnet)),
  more_subnets: peer?.file_subnets?.filter((subnet) => !inside.includes(subnet)).join(", ") ?? "",
  other_branches: peer?.file_other_branches ?? false,
  dns: peer?.file_dns?.join(", ") ?? "",
  gateway_endpoint: peer?.file_endpoint ?? "",
});

export type ChoiceValues = ReturnType<typeof choiceValues>;

/** As an export's options. With just the inside subnets, the file goes on following the ports. */
export function choicesOf(values: ChoiceValues, inside: string[]) {
  const ticked = [values.subnets || []].flat(); // a lone box gives its value or false
  const more = splitList(values.more_subnets);
  const isUsual = !more.length && inside.every((subnet) => ticked.includes(subnet));
  return {
    subnets: isUsual ? null : [...ticked, ...more],
    other_branches: values.other_branches || null,
    dns: values.dns.trim() ? splitList(values.dns) : null,
    gateway_endpoint: values.gateway_endpoint.trim() || null,
  };
}

const BOXES: Record<string, keyof ChoiceValues> = {
  subnets: "more_subnets", // a ticked one cannot be wrong
  file_subnets: "more_subnets",
  file_dns: "dns",
  file_endpoint: "gateway_endpoint",
};

/** So that a refusal appears at the box in which it was typed. */
export const withChoiceErrors = <Data>(request: Promise<Data>) =>
  request.catch((error: unknown) => {
    for (const found of error instanceof ApiError ? error.problem.errors : []) {
      for (const form of ["field", "pointer"] as const) {
        found[form] = found[form].replace(/\w+/, (name) => BOXES[name] ?? name);
      }
    }
    throw error;
  });
