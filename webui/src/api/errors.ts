import type { FieldValues, Path, UseFormReturn } from "react-hook-form";

import { capitalised } from "../format";
import type { components } from "./schema";

/** A place in a request's body, such as `["ports", 3]` for the fourth port. */
type Part = readonly (string | number)[];

export class ApiError extends Error {
  /** Where in the body the form's values were. */
  parts: Part[] = [[]];

  constructor(
    readonly problem: components["schemas"]["ProblemDetails"],
    readonly headers: Headers,
  ) {
    super(problem.message);
  }
}

export class Unreachable extends Error {
  constructor() {
    super("The gateway did not answer. If you were changing something, see whether it was made.");
  }
}

export class Interrupted extends Error {
  constructor() {
    super("This was not done, as your session had ended. Try it again.");
  }
}

/** The thing is not there, or the address holds what could not be any thing's name. */
export const isNotFound = (error: unknown) =>
  error instanceof ApiError && [404, 422].includes(error.problem.status);

export const sentenceOf = (error: unknown): string =>
  error instanceof Error ? error.message : "Something went wrong.";

/** For a form that is only some parts of its request: `asParts([["ports", 3]], putTheDocument())`. */
export async function asParts<Result>(parts: Part[], request: Promise<Result>): Promise<Result> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ApiError) error.parts = parts;
    throw error;
  }
}

/** The part's own field that a complaint is about. A peer's name is not its tunnel's. */
function fieldOf({ pointer, elsewhere, line }: components["schemas"]["FieldError"], part: Part) {
  const steps = pointer.split("/").slice(1);
  const isOurs = !elsewhere && !line && part.every((step, depth) => `${step}` === steps[depth]);
  return isOurs ? steps[part.length] : undefined;
}

/** Puts each of the server's complaints at its box, and the rest below them all. */
export function showOnForm<Values extends FieldValues>(
  form: UseFormReturn<Values>,
  error: unknown,
  hasBox: (name: string) => boolean,
) {
  if (!(error instanceof ApiError && error.problem.errors.length)) {
    return form.setError("root", { message: sentenceOf(error) });
  }
  const remarks = new Map<string, string[]>();
  for (const complaint of error.problem.errors) {
    const field = error.parts.map((part) => fieldOf(complaint, part)).find(Boolean);
    const [name, text] =
      field && hasBox(field) ? [field, complaint.remark] : ["root", complaint.message];
    remarks.set(name, [...(remarks.get(name) ?? []), capitalised(text)]);
  }
  const first = [...remarks.keys()].find((name) => name !== "root");
  for (const [name, texts] of remarks) {
    const message = [...new Set(texts)].join("\n");
    form.setError(name as Path<Values>, { message }, { shouldFocus: name === first });
  }
}
