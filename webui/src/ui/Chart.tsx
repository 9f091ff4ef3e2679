import { useEffect, useRef, useState } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

import { clockTime, plural } from "../format";
import { useTheme } from "../shell/theme";
import "./chart.css";

export interface Line<Point> {
  label: string;
  /** One of the palette's, from 1 to 8. */
  colour: number;
  value: (point: Point) => number | null | undefined;
}

/** The gateway says where its measurements were interrupted, however briefly. */
interface Timed {
  time: number;
  unbroken_since: number;
}

type Gap = [from: number, to: number];

interface Props<Point> {
  label: string;
  points: Point[];
  lines: Line<Point>[];
  format: (value: number) => string;
  seconds: number;
  /** The top of the scale is at least this, so that noise does not look like load. */
  least: number;
  /** Each value shown is the mean of so many points. */
  smoothing?: number;
}

const HEIGHT = 150;
const NARROWEST_GAP_PIXELS = 3;
const OVERHANG = 2; // of a line at zero, below the plot

function smoothed(values: (number | null)[], count: number) {
  return values.map((value, index) => {
    const recent = values
      .slice(Math.max(index + 1 - count, 0), index + 1)
      .filter((v) => v !== null);
    return value === null ? null : recent.reduce((sum, each) => sum + each) / recent.length;
  });
}

const startOf = ({ points, seconds }: { points: Timed[]; seconds: number }) =>
  (points.at(-1)?.time ?? 0) - seconds;

function gapsOf(props: { points: Timed[]; seconds: number }): Gap[] {
  const start = startOf(props);
  return props.points.flatMap((point, index): Gap[] => {
    const before = props.points[index - 1];
    const isGap = before && before.unbroken_since !== point.unbroken_since && point.time >= start;
    return isGap ? [[before.time, point.time]] : [];
  });
}

function describeGaps(gaps: Gap[]) {
  const [from, to] = (gaps.at(-1) ?? []).map((time) => clockTime(1000 * time));
  const earlier = gaps.length > 1 ? `, and ${plural(gaps.length - 1, "earlier gap")}` : "";
  return `No data from ${from} to ${to}${earlier}`;
}

/** Over the lines, whose ends would meet across a short one. */
function shadeGaps(plot: uPlot, gaps: Gap[], colour: string) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = colour;
  for (const [from, to] of gaps) {
    const left = Math.max(plot.valToPos(from, "x", true), bbox.left);
    const right = plot.valToPos(to, "x", true);
    const width = Math.max(right - left, NARROWEST_GAP_PIXELS * devicePixelRatio);
    ctx.fillRect(Math.round((left + right - width) / 2), bbox.top, width, bbox.height + OVERHANG);
  }
  ctx.restore();
}

function columns<Point extends Timed>(props: Props<Point>) {
  const { points, lines, smoothing = 1 } = props;
  const start = startOf(props);
  // An empty row in each gap breaks the lines there.
  const rows: [number, Point?][] = [
    ...points
      .filter(({ time }) => time >= start)
      .map((point): [number, Point] => [point.time, point]),
    ...gapsOf(props).map(([from, to]): [number] => [(from + to) / 2]),
  ];
  rows.sort(([a], [b]) => a - b);
  const values = lines.map((line) => rows.map(([, point]) => (point && line.value(point)) ?? null));
  return [
    rows.map(([time]) => time),
    ...values.map((line) => smoothed(line, smoothing)),
  ] as uPlot.AlignedData;
}

function options<Point>(
  box: HTMLElement,
  props: Props<Point>,
  gaps: () => Gap[],
  onHover: (index?: number) => void,
): uPlot.Options {
  const style = getComputedStyle(box);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("muted"),
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
  };
  return {
    width: box.clientWidth,
    height: HEIGHT,
    padding: [8, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: {
      draw: [(plot) => shadeGaps(plot, gaps(), colour("line"))],
      setCursor: [(plot) => onHover(plot.cursor.idx ?? undefined)],
    },
    scales: {
      x: { range: (_, __, end) => [end - props.seconds, end] },
      y: { range: (_, __, top) => [0, top > props.least ? 1.1 * top : props.least] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        grid: { show: false },
        values: (_, all) => all.map((t) => clockTime(1000 * t)),
      },
      {
        ...axis,
        size: 70,
        space: 32,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, all) => all.map(props.format),
      },
    ],
    series: [
      {},
      ...props.lines.map((line) => {
        const stroke = colour(`series-${line.colour}`);
        return { stroke, fill: `${stroke}14`, width: 1.5, points: { show: false } };
      }),
    ],
  };
}

/** Lines over time. The legend has the latest values, or those under the pointer. */
export function Chart<Point extends Timed>(props: Props<Point>) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  const [hovered, setHovered] = useState<number>();
  const { theme } = useTheme();
  const data = columns(props);
  const gaps = gapsOf(props);
  const shape = [theme, props.seconds, ...props.lines.map((line) => line.label)].join();

  useEffect(() => {
    latest.current = props;
    plot.current?.setData(data);
  });
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const made = new uPlot(
      options(element, latest.current, () => gapsOf(latest.current), setHovered),
      columns(latest.current),
      element,
    );
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    plot.current = made;
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
      plot.current = null; // the next data may have fewer lines than this one draws
    };
  }, [shape]);

  return (
    <div className="chart">
      <div ref={box} role="img" aria-label={`${props.label} over time`} />
      <ul className="legend">
        {props.lines.map((line, index) => {
          const value = data[index + 1]?.[hovered ?? data[0].length - 1];
          return (
            <li key={line.label}>
              <i className={`series-${line.colour}`} />
              {line.label} <b>{value == null ? "–" : props.format(value)}</b>
            </li>
          );
        })}
        {gaps.length > 0 && (
          <li>
            <span className="gap" />
            {describeGaps(gaps)}
          </li>
        )}
      </ul>
    </div>
  );
}
