import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, dataOf, http, queries } from "../api/client";
import type { Role } from "../api/session";
import { moment, plural, words } from "../format";
import { Code } from "../ui/Bits";
import { Box, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { AwaitedSecret, OneTimeSecret } from "../ui/OneTimeSecret";
import { AskFirst, Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { ROLE_OPTIONS } from "./Users";

const DAY_MS = 86_400_000;
const EXPIRY_OPTIONS = [
  ["", "Never"],
  ...[1, 7, 30, 90, 365].map((days) => [String(days), `In ${plural(days, "day")}`] as const),
] as const;

function NewToken({ close }: { close: () => void }) {
  const defaultValues = { name: "", role: "viewer" as Role, expires: "" };
  const form = useForm({ defaultValues });
  const [token, setToken] = useState<string>();
  const { isSubmitting } = form.formState;
  async function create({ expires: days, ...values }: typeof defaultValues) {
    const expires = days ? new Date(Date.now() + Number(days) * DAY_MS).toISOString() : null;
    const body = { ...values, expires };
    setToken((await dataOf(http.POST("/api/v1/tokens/export", { body }))).token);
    await queries.invalidateQueries();
  }
  return token ? (
    <>
      <p>Copy it now: it is shown only this once.</p>
      <OneTimeSecret what="the token" secret={token} onDone={close}>
        {(onKept) => <Code text={token} what="the token" onCopied={onKept} />}
      </OneTimeSecret>
    </>
  ) : (
    <Form
      form={form}
      submit="Make the token"
      onSubmit={create}
      onCancel={isSubmitting ? undefined : close}
    >
      {isSubmitting && <AwaitedSecret what="the token" />}
      <Box name="name" label="Name" placeholder="Prometheus" required />
      <Box name="role" label="Role" options={ROLE_OPTIONS} />
      <Box name="expires" label="Expires" options={EXPIRY_OPTIONS} />
    </Form>
  );
}

export function Tokens() {
  const tokens = api.useQuery("get", "/api/v1/tokens");
  const revoke = (number: number) =>
    http
      .DELETE("/api/v1/tokens/{number}", { params: { path: { number } } })
      .then(() => tokens.refetch());
  return (
    <Card
      title="API tokens"
      hint="For scripts, the command line and Prometheus. A token ends when its owner is deleted."
      actions={<Opener label="New token">{(close) => <NewToken close={close} />}</Opener>}
    >
      <Loaded query={tokens}>
        {({ items }) => (
          <Table
            label="Tokens"
            rows={items}
            keyOf={(token) => token.id}
            empty="There are no tokens."
            columns={[
              { title: "Name", look: "name", cell: (token) => token.name },
              { title: "Role", cell: (token) => words(token.role) },
              { title: "Made by", cell: (token) => token.created_by },
              { title: "Owner", cell: (token) => token.owner ?? "–" },
              { title: "Created", cell: (token) => moment(token.created) },
              { title: "Expires", cell: ({ expires }) => (expires ? moment(expires) : "Never") },
              {
                title: "Actions",
                look: "actions",
                cell: ({ id, name }) => (
                  <AskFirst
                    look="quiet"
                    label="Revoke"
                    title={`Revoke ${name}`}
                    aria-label={`Revoke ${name}`}
                    question="Whatever uses it is shut out at once."
                    action={() => revoke(id)}
                  />
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
