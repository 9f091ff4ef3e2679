import type { FieldValues, Path, UseFormReturn } from "react-hook-form";

import { PASSWORD_HINT } from "../shell/Entrance";
import { Box } from "../ui/Form";

interface Props {
  name: string;
  label: string;
  required?: boolean;
  placeholder?: string;
  hint?: string;
}

/** A new password or passphrase, typed twice. The form has a value `again` for the second time. */
export function NewSecret({ hint = "", ...box }: Props) {
  const hidden = { type: "password", autoComplete: "new-password" };
  return (
    <>
      <Box {...box} {...hidden} hint={`${PASSWORD_HINT} ${hint}`.trim()} />
      <Box name="again" label={`${box.label} again`} {...hidden} />
    </>
  );
}

/** If it was not, the form says so. */
export function isTypedTwice<Values extends FieldValues & { again: string }>(
  form: UseFormReturn<Values>,
  secret: string,
): boolean {
  if (form.getValues().again === secret) return true;
  form.setError("again" as Path<Values>, { message: "The two differ" }, { shouldFocus: true });
  return false;
}
