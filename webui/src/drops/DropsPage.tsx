import type { Schemas } from "../api/client";
import { isIpv6, moment, plural } from "../format";
import { Empty, Facts } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { Table } from "../ui/Table";
import "./drops.css";
import { NOT_SAMPLED, Rate, ReasonTable } from "./ReasonTable";
import { type Report, useDrops } from "./useDrops";

type Sample = Schemas["DropSample"];

const DIAGNOSTICS: [string, string] = ["Diagnostics", "/diagnostics"];

function End({ sample, end }: { sample: Sample; end: "source" | "destination" }) {
  const [address, port, mac] = [sample[end], sample[`${end}_port`], sample[`${end}_mac`]];
  const socket =
    address && port !== null && `${isIpv6(address) ? `[${address}]` : address}:${port}`;
  return (
    <>
      <span className="when-wrapped">{end === "source" ? "from " : "to "}</span>
      {socket || (address ?? mac ?? "–")}
      {address && mac && <div className="muted">{mac}</div>}
    </>
  );
}

function FarEnd({ sample: { tunnel, peer } }: { sample: Sample }) {
  if (!peer) return tunnel ?? "–";
  return (
    <>
      <bdi>{peer}</bdi> <span className="muted">in {tunnel}</span>
    </>
  );
}

function Reason({ report }: { report: Report }) {
  return (
    <>
      <Card title="Meaning">
        <div className="stack">
          <p>{report.explanation}</p>
          <Facts
            facts={[
              ["Now", <Rate key="rate" report={report} />],
              ["Dropped", plural(report.count, "packet")],
            ]}
          />
        </div>
      </Card>
      <Card title="Samples" hint="The last few packets, the newest first. No payload is kept.">
        <Table
          label="Samples"
          wraps
          rows={report.samples}
          empty={report.is_sampled ? "Nothing has been dropped for this reason." : NOT_SAMPLED}
          columns={[
            { title: "When", cell: (sample) => moment(1000 * sample.time) },
            { title: "Interface", cell: (sample) => sample.interface ?? "–" },
            { title: "Peer or tunnel", look: "name", cell: (sample) => <FarEnd sample={sample} /> },
            { title: "Protocol", cell: (sample) => sample.protocol ?? "–" },
            { title: "Source", look: "mono", cell: (row) => <End sample={row} end="source" /> },
            {
              title: "Destination",
              look: "mono",
              cell: (row) => <End sample={row} end="destination" />,
            },
          ]}
        />
      </Card>
    </>
  );
}

function ReasonPage({ name }: { name: string }) {
  const drops = useDrops();
  const report = drops.data?.items.find((each) => each.name === name);
  return (
    <Page
      title={drops.data && !report ? "Not found" : name}
      trail={[DIAGNOSTICS, ["Drops", "/drops"]]}
    >
      <Loaded query={drops}>
        {() =>
          report ? (
            <Reason report={report} />
          ) : (
            <Empty
              title="There is no such drop reason"
              action={<Button to="/drops">All drops</Button>}
            />
          )
        }
      </Loaded>
    </Page>
  );
}

export default function DropsPage() {
  const [reason] = useParam("reason");
  if (reason) return <ReasonPage name={reason} />;
  return (
    <Page title="Drops" trail={[DIAGNOSTICS]}>
      <Card title="By reason" hint="Since the dataplane started. Those that drop now come first.">
        <ReasonTable />
      </Card>
    </Page>
  );
}
