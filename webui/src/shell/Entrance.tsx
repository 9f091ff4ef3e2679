import { useForm } from "react-hook-form";

import { dataOf, http } from "../api/client";
import { beginSession } from "../api/session";
import { Box, Form } from "../ui/Form";
import { Brand } from "./Sidebar";

export const PASSWORD_HINT = "At least 12 characters.";

/** Logging in or, on a new gateway, making the first account. */
export function LoginForm({ isFirst, user = "" }: { isFirst?: boolean; user?: string }) {
  const form = useForm({ defaultValues: { secret: "", name: user, password: "", again: "" } });

  async function enter({
    secret,
    name,
    password,
    again,
  }: Record<"secret" | "name" | "password" | "again", string>) {
    if (isFirst && again !== password) {
      form.setError("again", { message: "The two passwords differ" }, { shouldFocus: true });
    } else if (isFirst) {
      beginSession(await dataOf(http.POST("/api/v1/setup", { body: { secret, name, password } })));
    } else {
      beginSession(await dataOf(http.POST("/api/v1/login", { body: { name, password } })));
    }
  }

  return (
    <Form form={form} submit={isFirst ? "Create the account" : "Log in"} onSubmit={enter}>
      {isFirst && (
        <Box
          name="secret"
          label="One-time secret"
          required
          hint={
            <>
              It is on the appliance's console, or in the state directory's file{" "}
              <code>setup-secret</code>.
            </>
          }
        />
      )}
      <Box name="name" label="Name" autoComplete="username" required />
      <Box
        name="password"
        label="Password"
        type="password"
        required
        autoFocus={Boolean(user)}
        autoComplete={isFirst ? "new-password" : "current-password"}
        hint={isFirst && PASSWORD_HINT}
      />
      {isFirst && (
        <Box name="again" label="Password again" type="password" autoComplete="new-password" />
      )}
    </Form>
  );
}

export function Entrance({ isFirst }: { isFirst: boolean }) {
  return (
    <main className="entrance">
      <Brand />
      <div className="card">
        <h1>{isFirst ? "Set up this gateway" : "Log in"}</h1>
        <LoginForm isFirst={isFirst} />
      </div>
    </main>
  );
}
