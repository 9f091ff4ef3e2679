import type { ComponentProps } from "react";
import { useFormContext } from "react-hook-form";

import { sentenceOf } from "../api/errors";
import { Box, FilePicker } from "../ui/Form";
import { pemOf, splitKey } from "./pem";

const KEY_FIELD = "private_key";

/** For certificates or a key. A key in the certificate's file goes to the box where it is hidden. */
export function PemBox({ picker, ...box }: ComponentProps<typeof Box> & { picker: string }) {
  const { setValue, setError } = useFormContext();
  const fill = (name: string, text: string) =>
    setValue(name, text, { shouldDirty: true, shouldValidate: true });

  async function pick(file: File) {
    const text = await pemOf(file, box.name === KEY_FIELD);
    const [rest, key] = splitKey(text);
    fill(box.name, box.name === KEY_FIELD ? text : rest);
    if (key && box.name === "certificate") fill(KEY_FIELD, key);
  }

  const refuse = (error: unknown) => setError(box.name, { message: sentenceOf(error) });
  return (
    <>
      <FilePicker label={picker} onPick={(file) => pick(file).catch(refuse)} />
      <Box rows={4} {...box} />
    </>
  );
}
