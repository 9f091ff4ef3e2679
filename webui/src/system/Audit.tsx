import { api, type Schemas } from "../api/client";
import { count, moment } from "../format";
import { Badge } from "../ui/Bits";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { useOlder } from "../ui/Pager";
import { Table } from "../ui/Table";

function Detail(entry: Schemas["AuditEntry"]) {
  return (
    <>
      {entry.detail}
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
  return (
    <Card title="Audit log" hint="Every request but a read, and every attempt to log in.">
      <Loaded query={api.useQuery("get", "/api/v1/audit", { params: { query } })}>
        {({ items, next }) => (
          <>
            <Table
              label="Audit log"
              wraps
              rows={items}
              empty="Nothing has been recorded."
              columns={[
                { title: "When", cell: (entry) => moment(entry.time) },
                { title: "Who", cell: (entry) => entry.actor },
                { title: "From", look: "mono", cell: (entry) => entry.address ?? "console" },
                { title: "Request", look: "mono", cell: (entry) => entry.action },
                {
                  title: "Answer",
                  cell: ({ status }) => (
                    <Badge tone={status < 400 ? "good" : "bad"}>{status}</Badge>
                  ),
                },
                { title: "Detail", look: "name", cell: (entry) => <Detail {...entry} /> },
              ]}
            />
            {pager(next)}
          </>
        )}
      </Loaded>
    </Card>
  );
}
