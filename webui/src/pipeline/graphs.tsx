import type { Point } from "../api/telemetry";
import { bitRate, microseconds, packetRate, percent } from "../format";
import { Chart, type Line } from "../ui/Chart";
import { Card } from "../ui/Page";

export const STAGES = ["rx", "classify", "crypto", "tx"] as const;
export type Stage = (typeof STAGES)[number];

type Span = { points: Point[]; seconds: number };

const MOST_LINES = 4;

function Graph(
  props: Span & {
    title: string;
    hint: string;
    lines: Line<Point>[];
    format: (value: number) => string;
    least: number;
    smoothing?: number;
  },
) {
  return (
    <Card title={props.title} hint={props.hint}>
      <Chart {...props} label={props.title} />
    </Card>
  );
}

/** The keys with the highest values in the span, in an order that holds still. */
function highest(
  { points, seconds }: Span,
  pick: (point: Point) => Record<string, number>,
): string[] {
  const start = (points.at(-1)?.time ?? 0) - seconds;
  const peaks = new Map<string, number>();
  for (const point of points.filter(({ time }) => time >= start)) {
    for (const [key, value] of Object.entries(pick(point)))
      peaks.set(key, Math.max(peaks.get(key) ?? 0, value));
  }
  const ranked = [...peaks].sort((a, b) => b[1] - a[1]);
  const visible = ranked.filter(([, peak]) => peak >= (ranked[0]?.[1] ?? 0) / 100);
  return visible
    .slice(0, MOST_LINES)
    .map(([key]) => key)
    .sort();
}

export const Utilisation = (span: Span) => (
  <Graph
    {...span}
    title="Utilisation"
    hint="Each stage's share of its cores' time"
    format={percent}
    least={1}
    lines={STAGES.map((stage, index) => ({
      label: stage,
      colour: index + 1,
      value: (point) => point.busy[stage],
    }))}
  />
);

export const BackPressure = (span: Span) => (
  <Graph
    {...span}
    title="Back-pressure"
    hint="The fullest queues, averaged over a second"
    smoothing={5}
    format={percent}
    least={1}
    lines={highest(span, (point) => point.queues).map((queue, index) => {
      const stage = STAGES.indexOf(queue as Stage);
      return {
        label: queue,
        colour: stage < 0 ? 5 + (index % 4) : stage + 1,
        value: (point) => point.queues[queue] ?? 0,
      };
    })}
  />
);

export const Throughput = (span: Span) => (
  <Graph
    {...span}
    title="Throughput"
    hint="Through all tunnels, with WireGuard's and ESP's headers"
    format={bitRate}
    least={1e6}
    lines={[
      { label: "Encrypted", colour: 3, value: (point) => point.sealed_bits },
      { label: "Decrypted", colour: 1, value: (point) => point.opened_bits },
    ]}
  />
);

export const Packets = (span: Span) => (
  <Graph
    {...span}
    title="Packets"
    hint="On all ports"
    format={packetRate}
    least={100}
    lines={[
      { label: "Received", colour: 1, value: (point) => point.received_packets },
      { label: "Sent", colour: 4, value: (point) => point.sent_packets },
    ]}
  />
);

export const Delay = (span: Span) => (
  <Graph
    {...span}
    title="Queueing delay"
    hint="A packet's time from rx to the end of tx"
    format={microseconds}
    least={100}
    lines={[
      { label: "Mean", colour: 2, value: (point) => point.mean_us },
      { label: "99th percentile", colour: 5, value: (point) => point.p99_us },
    ]}
  />
);

export { DropsGraph as Drops } from "../drops/DropsGraph";
