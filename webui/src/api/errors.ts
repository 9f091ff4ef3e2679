import type { FieldValues, Path, UseFormReturn } from "react-hook-form";

import type { components } from "./schema";

export class ApiError extends Error {
  constructor(
    readonly problem: components["schemas"]["ProblemDetails"],
    readonly headers: Headers,
  ) {
    super(problem.detail);
  }
}

export class Unreachable extends Error {
  constructor() {
    super("The gateway did not answer. If you were changing something, see whether it was made.");
  }
}

/** The thing is not there, or the address holds what could not be any thing's name. */
export const isNotFound = (error: unknown) =>
  error instanceof ApiError && [404, 422].includes(error.problem.status);

export const sentenceOf = (error: unknown): string =>
  error instanceof Error ? error.message : "Something went wrong.";

/** Puts each of the server's complaints at its field, and the rest at the top of the form. */
export function showOnForm<Values extends FieldValues>(
  form: UseFormReturn<Values>,
  error: unknown,
) {
  const rest: string[] = [];
  const found = error instanceof ApiError ? error.problem.errors : [];
  for (const [index, { field, detail, line }] of found.entries()) {
    const name = field.split(/[.[]/).findLast((part) => part in form.getValues());
    const message = detail.charAt(0).toUpperCase() + detail.slice(1);
    if (name && !line) {
      form.setError(name as Path<Values>, { message }, { shouldFocus: index === 0 });
    } else {
      rest.push([line && `Line ${line}`, field, detail].filter(Boolean).join(": "));
    }
  }
  if (!found.length) rest.push(sentenceOf(error));
  if (rest.length) form.setError("root", { message: rest.join("\n") });
}
