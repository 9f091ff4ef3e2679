import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, http, queries, type Schemas } from "../api/client";
import { moment, plural, words } from "../format";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, type Changed, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { isTypedTwice, NewSecret } from "./NewSecret";

export const ROLE_OPTIONS = [
  ["viewer", "Viewer: reads"],
  ["operator", "Operator: changes peers, tunnels and routes"],
  ["admin", "Admin: does everything"],
] as const;

type Preview = Schemas["UserPreview"];

const USER = "/api/v1/users/{name}";
const dryRunOn = (name: string) => ({ path: { name }, query: { dry_run: true } });

interface AffectedProps extends Preview {
  fate: string;
  label: string;
  action: () => Promise<unknown>;
  close: () => void;
}

/** The tokens that a change to their owner affects, and the button that makes it. */
function AffectedTokens({ tokens, fate, label, action, close }: AffectedProps) {
  async function apply() {
    await action().finally(close);
    await queries.invalidateQueries();
  }
  return (
    <>
      {tokens.length > 0 && (
        <Notice tone="warn">
          {plural(tokens.length, "token")} will be {fate}.
        </Notice>
      )}
      <Table
        label="Affected tokens"
        rows={tokens}
        keyOf={(token) => token.id}
        empty="They have no tokens."
        columns={[
          { title: "Token", look: "name", cell: (token) => token.name },
          { title: "Role", cell: (token) => words(token.role) },
          { title: "Made by", cell: (token) => token.created_by },
        ]}
      />
      <div className="row">
        <Button look="danger" onClick={apply}>
          {label}
        </Button>
        <Button onClick={close}>Cancel</Button>
      </div>
    </>
  );
}

function DeleteUser({ name, close }: { name: string; close: () => void }) {
  // A dry run is audited, so it is asked for once, and afresh for each dialog.
  const once = { refetchInterval: false, staleTime: "static", gcTime: 0 } as const;
  const preview = api.useQuery("delete", USER, { params: dryRunOn(name) }, once);
  return (
    <Loaded query={preview}>
      {(data) => (
        <>
          <p>Their sessions end at once.</p>
          <AffectedTokens
            {...(data as Preview)}
            fate="revoked"
            label="Delete"
            action={() => http.DELETE(USER, { params: { path: { name } } })}
            close={close}
          />
        </>
      )}
    </Loaded>
  );
}

function UserForm({ user, close }: { user?: Schemas["User"]; close: () => void }) {
  const form = useForm<Schemas["NewUser"] & { again: string }>({
    // The role follows what others do to it, until it is chosen here.
    values: { name: user?.name ?? "", role: user?.role ?? "viewer", password: "", again: "" },
    resetOptions: { keepDirtyValues: true },
  });
  const [demotion, setDemotion] = useState<Omit<AffectedProps, "label" | "close">>();
  async function save({ name, role, password }: Schemas["NewUser"], changed: Changed) {
    if (!isTypedTwice(form, password)) return;
    if (user) {
      const body = changed({ role, password });
      if (!Object.keys(body).length) return close();
      const action = () => http.PATCH(USER, { params: { path: { name } }, body });
      const { tokens } = (await http.PATCH(USER, { params: dryRunOn(name), body })).data as Preview;
      if (tokens.length) return setDemotion({ tokens, fate: `lowered to ${role}`, action });
      await action();
    } else await http.POST("/api/v1/users", { body: { name, role, password } });
    await queries.invalidateQueries();
    close();
  }
  if (demotion) return <AffectedTokens {...demotion} label="Save" close={close} />;
  return (
    <Form form={form} submit={user ? "Save" : "Add the user"} onSubmit={save} onCancel={close}>
      {!user && <Box name="name" label="Name" required />}
      <Box name="role" label="Role" options={ROLE_OPTIONS} />
      <NewSecret
        name="password"
        label="Password"
        required={!user}
        placeholder={user && "Unchanged"}
      />
    </Form>
  );
}

export function Users() {
  const users = api.useQuery("get", "/api/v1/users");
  return (
    <Card
      title="Users"
      actions={<Opener label="Add a user">{(close) => <UserForm close={close} />}</Opener>}
    >
      <Loaded query={users}>
        {({ items }) => (
          <Table
            label="Users"
            rows={items}
            keyOf={(user) => user.name}
            empty="There are no users."
            columns={[
              { title: "Name", look: "name", cell: (user) => user.name },
              { title: "Role", cell: (user) => words(user.role) },
              { title: "Created", cell: (user) => moment(user.created) },
              {
                title: "Actions",
                look: "actions",
                cell: (user) => (
                  <>
                    <Opener
                      look="quiet"
                      label="Edit"
                      title={`Edit ${user.name}`}
                      aria-label={`Edit ${user.name}`}
                    >
                      {(close) => <UserForm user={user} close={close} />}
                    </Opener>
                    <Opener
                      look="quiet"
                      label="Delete"
                      title={`Delete ${user.name}`}
                      aria-label={`Delete ${user.name}`}
                    >
                      {(close) => <DeleteUser name={user.name} close={close} />}
                    </Opener>
                  </>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
