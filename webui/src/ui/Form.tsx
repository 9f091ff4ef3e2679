import { Description, Field, Input, Label, Select, Textarea } from "@headlessui/react";
import {
  createContext,
  type InputHTMLAttributes,
  type ReactNode,
  useContext,
  useEffect,
  useRef,
} from "react";
import {
  type FieldValues,
  FormProvider,
  useFormContext,
  type UseFormReturn,
} from "react-hook-form";

import { showOnForm } from "../api/errors";
import type { Role } from "../api/session";
import { textOf } from "../files";
import { Notice } from "./Bits";
import { Button } from "./Button";

/** Of a request's fields, those whose boxes were edited: the others may have changed meanwhile. */
export type Changed = <Fields extends object>(fields: Fields) => Partial<Fields>;

/** What it took to open the dialog around a form. The role may be lost while that is open. */
export const OpenedAs = createContext<Role | undefined>(undefined);

interface FormProps<Values extends FieldValues> {
  form: UseFormReturn<Values>;
  submit: string;
  needs?: Role;
  /** A form that edits something sends `changed(fields)`, and never `fields`. */
  onSubmit: (values: Values, changed: Changed) => Promise<unknown>;
  onCancel?: () => void;
  children: ReactNode;
}

/** The server validates. Its complaints appear at their fields, and what was typed stays. */
export function Form<Values extends FieldValues>(props: FormProps<Values>) {
  const openedAs = useContext(OpenedAs);
  const { form, submit, needs = openedAs, onSubmit, onCancel, children } = props;
  // The library tracks only what is read while rendering, so no form need remember to.
  const { errors, isSubmitting, dirtyFields } = form.formState;
  const element = useRef<HTMLFormElement>(null);
  const hasBox = (name: string) => Boolean(element.current?.elements.namedItem(name));
  const send = form.handleSubmit((values) =>
    onSubmit(values, (fields) => edited(dirtyFields, fields)).catch((error) =>
      showOnForm(form, error, hasBox),
    ),
  );
  useEffect(() => {
    const folded = element.current?.querySelector("details:not([open]):has(.complaint)");
    folded?.setAttribute("open", "");
    // A folded box could not take the focus when it was refused.
    if (folded) element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  });
  return (
    <FormProvider {...form}>
      <form ref={element} className="form" noValidate onSubmit={send}>
        {children}
        {errors.root && <Notice tone="bad">{errors.root.message}</Notice>}
        <div className="row">
          <Button type="submit" look="primary" needs={needs} busy={isSubmitting}>
            {submit}
          </Button>
          {onCancel && <Button onClick={onCancel}>Cancel</Button>}
        </div>
      </form>
    </FormProvider>
  );
}

interface FieldProps extends InputHTMLAttributes<HTMLInputElement> {
  name: string;
  label: string;
  hint?: ReactNode;
  /** Makes it a choice: each a value and its label. */
  options?: readonly (readonly [string, string])[];
  rows?: number;
}

export function Box({ name, label, hint, options, rows, required, ...input }: FieldProps) {
  const { register, formState } = useFormContext();
  const error = formState.errors[name]?.message as string | undefined;
  const common = {
    invalid: Boolean(error),
    ...register(name, { required: required && "Fill this in" }),
  };
  return (
    <Field className="field">
      <Label>{label}</Label>
      {options ? (
        <Select {...common}>
          {options.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </Select>
      ) : rows ? (
        <Textarea rows={rows} className={input.type} spellCheck={false} {...common} />
      ) : (
        <Input autoComplete="off" autoCapitalize="none" spellCheck={false} {...input} {...common} />
      )}
      {error && (
        <Description className="complaint" role="alert">
          {error}
        </Description>
      )}
      {hint && <Description className="muted small">{hint}</Description>}
    </Field>
  );
}

export function Tick({ name, label, value }: { name: string; label: ReactNode; value?: string }) {
  const { register, formState } = useFormContext();
  const error = formState.errors[name]?.message as string | undefined;
  return (
    <label className="tick">
      <input type="checkbox" value={value} {...register(name)} />
      <span>
        {label}{" "}
        {error && (
          <span className="complaint" role="alert">
            {error}
          </span>
        )}
      </span>
    </label>
  );
}

/** Several ticks, whose value is the list of those that are set. */
export function Ticks({
  name,
  label,
  options = [],
}: Pick<FieldProps, "name" | "label" | "options">) {
  const { register, formState } = useFormContext();
  const error = formState.errors[name]?.message as string | undefined;
  return (
    <fieldset>
      <legend>{label}</legend>
      {options.map(([value, text]) => (
        <label key={value} className="tick">
          <input type="checkbox" value={value} aria-invalid={Boolean(error)} {...register(name)} />
          <span>{text}</span>
        </label>
      ))}
      {error && (
        <span className="complaint" role="alert">
          {error}
        </span>
      )}
    </fieldset>
  );
}

export function FilePicker({ label, onPick }: { label: string; onPick: (file: File) => unknown }) {
  return (
    <Field className="field">
      <Label>{label}</Label>
      <Input type="file" onChange={({ target }) => target.files?.[0] && onPick(target.files[0])} />
    </Field>
  );
}

/** A box for text that is as often in a file: choosing one fills the box. */
export function FileBox({ picker, ...box }: FieldProps & { picker: string }) {
  const { setValue } = useFormContext();
  const pick = async (file: File) =>
    setValue(box.name, await textOf(file), { shouldDirty: true, shouldValidate: true });
  return (
    <>
      <FilePicker label={picker} onPick={pick} />
      <Box rows={4} {...box} />
    </>
  );
}

export const same = (values: readonly string[]) => values.map((value) => [value, value] as const);

/** What `Changed` does. A group of ticks has a mark for each, which stays when it is undone. */
function edited<Fields extends object>(dirty: object, fields: Fields): Partial<Fields> {
  const marks = new Map(Object.entries(dirty));
  return Object.fromEntries(
    Object.entries(fields).filter(([name]) => [marks.get(name)].flat().some(Boolean)),
  ) as Partial<Fields>;
}
