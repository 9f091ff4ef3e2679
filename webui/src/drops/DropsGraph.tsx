import { Link } from "wouter";

import type { Point } from "../api/telemetry";
import { packetRate, plural, words } from "../format";
import { Chart, type Line } from "../ui/Chart";
import { Card } from "../ui/Page";
import "./drops.css";
import { dropsPage, useExplanations } from "./useDrops";

const COLOURS = [7, 5, 6, 2];
const CURRENT_SECONDS = 5;
const POINTS_A_SECOND = 5;
const NONE = [{ label: "None", colour: 8, value: () => 0 }];

/** A decade for each step above 1, so that a flood does not flatten a trickle. */
const height = (rate: number) => (rate > 1 ? 1 + Math.log10(rate) : rate);
const rateAt = (step: number) => (step > 1 ? 10 ** (step - 1) : step);

/** Those that drop now, however little, and then those that dropped most. */
function ranked(points: Point[], seconds: number): string[] {
  const end = points.at(-1)?.time ?? 0;
  const totals = new Map<string, { current: number; all: number }>();
  for (const { time, drops } of points.filter((point) => point.time >= end - seconds)) {
    for (const [reason, rate] of Object.entries(drops)) {
      const { current, all } = totals.get(reason) ?? { current: 0, all: 0 };
      const isCurrent = time > end - CURRENT_SECONDS;
      totals.set(reason, { current: current + (isCurrent ? rate : 0), all: all + rate });
    }
  }
  return [...totals]
    .sort(([, a], [, b]) => b.current - a.current || b.all - a.all)
    .map(([reason]) => reason);
}

/** Over a second, or one ping a second would read as nothing four times in five. */
function averaged(points: Point[], reasons: string[]): Point[] {
  return points.map((point, index) => {
    const recent = points
      .slice(Math.max(index + 1 - POINTS_A_SECOND, 0), index + 1)
      .filter(({ time }) => time > point.time - 1);
    const mean = (reason: string) =>
      recent.reduce((sum, { drops }) => sum + (drops[reason] ?? 0), 0) / recent.length;
    return { ...point, drops: Object.fromEntries(reasons.map((each) => [each, mean(each)])) };
  });
}

export function DropsGraph({ points, seconds }: { points: Point[]; seconds: number }) {
  const explanations = useExplanations();
  const all = ranked(points, seconds);
  const reasons = all.slice(0, COLOURS.length).sort();
  const lines: Line<Point>[] = reasons.map((reason, index) => ({
    label: words(reason),
    colour: COLOURS[index] ?? 8,
    value: (point) => height(point.drops[reason] ?? 0),
  }));
  return (
    <Card
      title="Drops"
      hint="By reason, on a logarithmic scale"
      actions={<Link href="/drops">All drops</Link>}
    >
      <Chart
        label="Drops"
        points={averaged(points, reasons)}
        seconds={seconds}
        format={(step) => packetRate(rateAt(step))}
        least={height(100)}
        lines={lines.length ? lines : NONE}
      />
      <div className="drop-meanings muted small">
        {reasons.map((reason) => (
          <p key={reason}>
            <Link href={dropsPage(reason)}>{reason}</Link> {explanations.get(reason)}
          </p>
        ))}
        {all.length > reasons.length && (
          <p>And {plural(all.length - reasons.length, "more reason")}, not drawn.</p>
        )}
      </div>
    </Card>
  );
}
