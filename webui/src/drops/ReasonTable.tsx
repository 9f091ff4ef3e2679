import { Link } from "wouter";

import { ago, packetRate, plural } from "../format";
import { Badge } from "../ui/Bits";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { dropsPage, type Report, useDrops } from "./useDrops";

export const NOT_SAMPLED = "There are no samples: the NIC drops these before Penstock sees them.";

export const Rate = ({ report }: { report: Report }) =>
  report.per_second ? (
    <Badge tone="warn">{packetRate(report.per_second)}</Badge>
  ) : (
    <Badge>Not now</Badge>
  );

function Meaning({ report }: { report: Report }) {
  const [latest] = report.samples;
  return (
    <>
      <p>{report.explanation}</p>
      <p className="muted small">
        {latest && `${ago(new Date(1000 * latest.time).toISOString())}: ${latest.description}`}
        {!report.is_sampled && NOT_SAMPLED}
      </p>
    </>
  );
}

/** The reasons that have dropped anything. */
export function ReasonTable() {
  return (
    <Loaded query={useDrops()}>
      {({ items }) => (
        <Table
          label="Drops"
          wraps
          rows={items.filter((report) => report.count)}
          keyOf={(report) => report.name}
          empty="Nothing has been dropped."
          columns={[
            {
              title: "Reason",
              look: "mono",
              cell: ({ name }) => <Link href={dropsPage(name)}>{name}</Link>,
            },
            { title: "Now", cell: (report) => <Rate report={report} /> },
            { title: "Dropped", look: "number", cell: (report) => plural(report.count, "packet") },
            {
              title: "Meaning, and the latest sample",
              look: "name",
              cell: (report) => <Meaning report={report} />,
            },
          ]}
        />
      )}
    </Loaded>
  );
}
