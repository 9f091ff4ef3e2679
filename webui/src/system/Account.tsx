import { useForm } from "react-hook-form";

import { dataOf, http, type Schemas } from "../api/client";
import { beginSession, useSession } from "../api/session";
import { Box, Form } from "../ui/Form";
import { Card } from "../ui/Page";
import { useToast } from "../ui/Toasts";
import { isTypedTwice, NewSecret } from "./NewSecret";

export function Account() {
  const form = useForm({ defaultValues: { old_password: "", new_password: "", again: "" } });
  const who = useSession().data;
  const toast = useToast();
  async function save({ old_password, new_password }: Schemas["PasswordChange"]) {
    if (!isTypedTwice(form, new_password)) return;
    const body = { old_password, new_password };
    beginSession(await dataOf(http.POST("/api/v1/session/password", { body })));
    form.reset();
    toast("Your password is changed, and your other sessions have ended.");
  }
  return (
    <div className="narrow">
      <Card
        title="Your password"
        hint={who && "name" in who && `You are ${who.name}, with the role ${who.role}.`}
      >
        <Form form={form} submit="Change it" onSubmit={save}>
          <Box
            name="old_password"
            label="Old password"
            type="password"
            autoComplete="current-password"
            required
          />
          <NewSecret name="new_password" label="New password" required />
        </Form>
      </Card>
    </div>
  );
}
