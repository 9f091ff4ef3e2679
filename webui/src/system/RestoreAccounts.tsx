import "./system.css";

import type { Schemas } from "../api/client";
import { count } from "../format";
import { Badge } from "../ui/Bits";

const WHY_WITHHELD = {
  revoked: "it was revoked",
  expired: "it has expired",
  owner_deleted: "its owner was deleted",
};

/** What a restore does with each of a backup's users and tokens. */
export function RestoreAccounts({ plan }: { plan: Omit<Schemas["Restored"], "outcome"> }) {
  const added = [
    ...plan.users_added.map((name) => `The user ${name} is added.`),
    ...plan.tokens_added.map((name) => `The token ${name} is added.`),
  ];
  const skipped = [
    ...plan.users_withheld.map(({ name }) => `The deleted user ${name} is left out.`),
    ...plan.users_kept.map(
      (name) => `The user ${name} is here already, and keeps this gateway's password and role.`,
    ),
    ...plan.tokens_withheld.map(
      ({ name, reason }) => `The token ${name} is left out: ${WHY_WITHHELD[reason]}.`,
    ),
    ...plan.tokens_kept.map((name) => `The token ${name} is here already.`),
  ];
  const lines = [...added, ...skipped];
  if (!lines.length) return <p className="muted">No user or token is added.</p>;
  return (
    <>
      <ul className="restore-accounts" aria-label="Accounts" tabIndex={0}>
        {lines.map((line, index) => (
          <li key={index}>
            {index < added.length ? <Badge tone="good">Add</Badge> : <Badge>Skip</Badge>}
            <span>{line}</span>
          </li>
        ))}
      </ul>
      <p className="muted small">
        {count(added.length)} added, {count(skipped.length)} skipped.
        {added.length > 0 && " A rollback does not remove them."}
      </p>
    </>
  );
}
