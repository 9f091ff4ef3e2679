import { Link } from "wouter";

import { api, type Schemas } from "../api/client";
import { count, moment, words } from "../format";
import { Badge, type Tone } from "../ui/Bits";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { useOlder, useParam } from "../ui/Pager";
import { Table } from "../ui/Table";

type Entry = Schemas["AuditEntry"];

const TONES: Record<Entry["outcome"], Tone> = {
  done: "good",
  dry_run: "plain",
  refused: "warn",
  throttled: "warn",
  failed: "bad",
};

function What({ entry }: { entry: Entry }) {
  return (
    <>
      <span title={entry.action}>{entry.sentence}</span>{" "}
      {entry.revision && <Link href={`/changes/${entry.revision}`}>Revision {entry.revision}</Link>}
      {entry.reason && <div className="muted">{entry.reason}</div>}
      {entry.last_time && (
        <div className="muted small">
          {count(entry.count)} times, until {moment(entry.last_time)}
        </div>
      )}
    </>
  );
}

export function Audit() {
  const { query, pager } = useOlder();
  const [dryRuns, setDryRuns] = useParam("dry-runs");
  const params = { query: { ...query, dry_runs: Boolean(dryRuns) } };
  return (
    <Card
      title="Audit log"
      hint="Every request but a read, every attempt to log in, and the gateway's own rollbacks."
      actions={
        <label className="tick">
          <input
            type="checkbox"
            checked={Boolean(dryRuns)}
            onChange={({ target }) => setDryRuns(target.checked ? "yes" : "", "before")}
          />
          <span>Show dry runs</span>
        </label>
      }
    >
      <Loaded query={api.useQuery("get", "/api/v1/audit", { params })}>
        {({ items, next }) => (
          <>
            <Table
              label="Audit log"
              wraps
              rows={items}
              keyOf={(entry) => entry.id}
              empty="Nothing has been recorded."
              columns={[
                { title: "When", cell: (entry) => moment(entry.time) },
                {
                  title: "Outcome",
                  cell: ({ outcome }) => <Badge tone={TONES[outcome]}>{words(outcome)}</Badge>,
                },
                { title: "What", look: "name", cell: (entry) => <What entry={entry} /> },
                { title: "From", look: "mono", cell: (entry) => entry.address },
              ]}
            />
            {pager(next)}
          </>
        )}
      </Loaded>
    </Card>
  );
}
