import { Download } from "lucide-react";

import { api, http, useStatus } from "../api/client";
import { downloadReply } from "../files";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { Scrape } from "./Scrape";

const save = (name: string) =>
  downloadReply(
    http.GET("/api/v1/monitoring/{name}", {
      params: { path: { name }, query: { url: location.origin } },
      parseAs: "blob",
    }),
  );

function BuiltIn({ hasGrafana }: { hasGrafana: boolean }) {
  return (
    <Card title="On this machine">
      <p>
        The built-in Prometheus keeps the gateway's and the machine's metrics for 90 days, or up to
        2 GB.{" "}
        {hasGrafana ? (
          <>
            <a href="/grafana/" target="_blank" rel="noreferrer">
              The built-in Grafana
            </a>{" "}
            shows them, with your login and the dashboards below. There is nothing to set up.
          </>
        ) : (
          "This image was built without Grafana."
        )}
      </p>
    </Card>
  );
}

function Files() {
  return (
    <Card title="Single files" hint="For your own Prometheus and Grafana.">
      <Loaded query={api.useQuery("get", "/api/v1/monitoring", {}, { refetchInterval: false })}>
        {({ items }) => (
          <Table
            label="Files"
            wraps
            rows={items}
            empty="There are no files."
            columns={[
              { title: "File", look: "mono", cell: (file) => file.name },
              { title: "What it is", look: "name", cell: (file) => file.description },
              {
                title: "Actions",
                look: "actions",
                cell: ({ name }) => (
                  <Button
                    look="quiet"
                    icon={<Download />}
                    aria-label={`Download ${name}`}
                    onClick={() => save(name)}
                  >
                    Download
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Monitoring() {
  const appliance = useStatus().data?.appliance;
  return (
    <>
      {appliance && <BuiltIn hasGrafana={appliance.has_grafana} />}
      <Scrape />
      <Files />
    </>
  );
}
