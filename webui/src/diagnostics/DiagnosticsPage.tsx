import { Download } from "lucide-react";

import { api, http } from "../api/client";
import { ReasonTable } from "../drops/ReasonTable";
import { downloadReply } from "../files";
import { moment, words } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Capture } from "./Capture";
import { Ping } from "./Ping";

function Log() {
  return (
    <Card title="Log" hint="The last 500 lines at most, the newest first.">
      <Loaded query={api.useQuery("get", "/api/v1/diagnostics/logs")}>
        {({ items }) => (
          <Table
            label="Log"
            wraps
            rows={items}
            empty="Nothing has been logged."
            columns={[
              { title: "When", cell: (entry) => moment(entry.time) },
              {
                title: "Level",
                cell: ({ level }) => (
                  <Badge tone={level === "info" ? "plain" : level === "warning" ? "warn" : "bad"}>
                    {words(level)}
                  </Badge>
                ),
              },
              { title: "From", cell: (entry) => entry.source },
              { title: "Message", look: "name", cell: (entry) => entry.message },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export default function DiagnosticsPage() {
  const bundle = () =>
    downloadReply(http.POST("/api/v1/diagnostics/support-bundle", { parseAs: "blob" }));
  return (
    <Page
      title="Diagnostics"
      actions={
        <Button
          icon={<Download />}
          needs="admin"
          title="The configuration, state and log, with no secrets"
          onClick={bundle}
        >
          Support bundle
        </Button>
      }
    >
      <div className="columns">
        <Ping />
        <Loaded query={api.useQuery("get", "/api/v1/ports")}>
          {(configured) => <Capture ports={configured} />}
        </Loaded>
      </div>
      <Card title="Dropped packets" hint="Since the dataplane started.">
        <ReasonTable />
      </Card>
      <Log />
    </Page>
  );
}
