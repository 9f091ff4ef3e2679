import { Pause, Play } from "lucide-react";
import { useState } from "react";

import { useStatus } from "../api/client";
import { type Sample, type Telemetry, useTelemetry } from "../api/telemetry";
import { clockTime, count, microseconds } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Card, Page } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { useHeldList } from "../ui/Search";
import { Table } from "../ui/Table";
import { Diagram } from "./Diagram";
import { BackPressure, Delay, Drops, Packets, Throughput, Utilisation } from "./graphs";
import "./pipeline.css";
import { Verdict } from "./Verdict";

const MODES: Record<string, string> = {
  single: "One core runs all four stages, with no queue between them.",
  rss: "Every core runs all four stages, on a receive queue of its own.",
  pipeline: "Batches pass from stage to stage, and leave in the order in which they came.",
};

function Queues({ sample }: { sample: Sample }) {
  const { rows, searchBox, pager } = useHeldList(
    Object.entries(sample.rates.queues),
    ([name], search) => name.includes(search),
    ["Search queues", "A port or a stage"],
  );
  return (
    <Card title="All queues" actions={searchBox}>
      <Table
        label="Queues"
        rows={rows}
        empty="No queue matches."
        columns={[
          { title: "Queue", look: "mono", cell: ([name]) => name },
          { title: "Now", look: "number", cell: ([, queue]) => count(queue.fill) },
          {
            title: "Peak",
            look: "number",
            cell: ([, queue]) => count(queue.peak),
          },
          {
            title: "Room",
            look: "number",
            cell: ([, queue]) => `${count(queue.room)} ${queue.unit}`,
          },
          {
            title: "Stalls/s",
            look: "number",
            cell: ([, queue]) => count(queue.stalls_per_second),
          },
          {
            title: "Wait",
            look: "number",
            cell: ([, { delay_us }]) => (delay_us === null ? "–" : microseconds(delay_us)),
          },
        ]}
      />
      {pager}
    </Card>
  );
}

export default function PipelinePage() {
  const live = useTelemetry();
  const status = useStatus().data;
  const [paused, setPaused] = useState<Telemetry>();
  const [minutes, setMinutes] = useParam("minutes");
  const telemetry = paused ?? live;
  const span = { points: telemetry.points, seconds: minutes === "5" ? 300 : 60 };

  return (
    <Page
      title="Pipeline"
      lead={
        status?.mode && (
          <>
            <code>{status.mode}</code> mode, <code>{status.crypto}</code> crypto.{" "}
            {MODES[status.mode]}
          </>
        )
      }
      actions={
        <>
          {paused ? (
            <Badge>Paused</Badge>
          ) : (
            <Badge tone={live.isLive ? "good" : "warn"}>{live.isLive ? "Live" : "Not live"}</Badge>
          )}
          <select
            aria-label="Time shown"
            value={minutes}
            onChange={(event) => setMinutes(event.target.value)}
          >
            <option value="">Last minute</option>
            <option value="5">Last 5 minutes</option>
          </select>
          <Button
            icon={paused ? <Play /> : <Pause />}
            onClick={() => setPaused(paused ? undefined : live)}
          >
            {paused ? "Resume" : "Pause"}
          </Button>
        </>
      }
    >
      <Verdict
        telemetry={telemetry}
        actions={
          paused?.sample && <Badge>Paused at {clockTime(1000 * paused.sample.point.time)}</Badge>
        }
      />
      <div className={telemetry.isLive ? "stack" : "stack stale"}>
        {telemetry.sample && (
          <section className="card">
            <h2 className="unseen">Stages and queues</h2>
            <Diagram sample={telemetry.sample} />
          </section>
        )}
        <div className="columns graphs">
          <Utilisation {...span} />
          <BackPressure {...span} />
          <Throughput {...span} />
          <Delay {...span} />
          <Drops {...span} />
          <Packets {...span} />
        </div>
        {telemetry.sample && <Queues sample={telemetry.sample} />}
      </div>
    </Page>
  );
}
