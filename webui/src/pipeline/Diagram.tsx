import type { Schemas } from "../api/client";
import type { Sample } from "../api/telemetry";
import { bitRate, count, microseconds, nanoseconds, packetRate, percent } from "../format";
import { Badge } from "../ui/Bits";
import { type Stage, STAGES } from "./graphs";

type Rates = Sample["rates"];

const JOBS = {
  rx: "Receive",
  classify: "Find the peer",
  crypto: "Encrypt and decrypt",
  tx: "Order and send",
};
const MOST_NAMED_CORES = 4;
const MOST_PORTS = 4;

function TimeBar({ time }: { time: Schemas["Shares"] }) {
  return (
    <div className="bar">
      <i className="busy" style={{ width: percent(time.busy) }} />
      <i className="stalled" style={{ width: percent(time.stalled) }} />
    </div>
  );
}

function Threads({ stage, rates }: { stage: Stage; rates: Rates }) {
  const threads = rates.threads.flatMap(({ core, stages }) => {
    const time = stages[stage];
    return time ? [{ core, time }] : [];
  });
  const isCrowded = threads.length > MOST_NAMED_CORES;
  return (
    <ul
      className={isCrowded ? "cores crowded" : "cores"}
      aria-label={`Threads of ${stage}, by core`}
    >
      {threads.map(({ core, time }, index) => (
        <li key={index} title={`On core ${core}: ${percent(time.busy)} busy`}>
          <span>{isCrowded ? core : `Core ${core}`}</span>
          <TimeBar time={time} />
        </li>
      ))}
    </ul>
  );
}

function StageBox({ stage, sample }: { stage: Stage; sample: Sample }) {
  const figures = sample.rates.stages[stage];
  if (!figures) return null;
  const { time, cost } = figures;
  const level = sample.verdict.stage === stage ? sample.verdict.level : "";
  return (
    <section
      className={`stage series-${STAGES.indexOf(stage) + 1} ${level}`}
      aria-label={`Stage ${stage}`}
    >
      <header>
        <h3>{stage}</h3>
        {level === "limited" && <Badge tone="bad">Limit</Badge>}
      </header>
      <p className="muted small">{JOBS[stage]}</p>
      <p className="load">
        <strong>{percent(time.busy)}</strong> busy
      </p>
      <TimeBar time={time} />
      <dl>
        <div className={time.stalled >= 0.01 ? "pressed" : undefined}>
          <dt>Stalled</dt>
          <dd>{percent(time.stalled)}</dd>
        </div>
        <div>
          <dt>Idle</dt>
          <dd>{percent(time.idle)}</dd>
        </div>
        <div>
          <dt>A packet</dt>
          <dd>{cost ? nanoseconds(cost.ns) : "–"}</dd>
        </div>
        <div>
          <dt>+ driver</dt>
          <dd>{cost?.driver_ns ? nanoseconds(cost.driver_ns) : "–"}</dd>
        </div>
      </dl>
      <Threads stage={stage} rates={sample.rates} />
    </section>
  );
}

/** What stands before a stage: a queue, or nothing if the same thread runs both. */
function Joint({
  before,
  name = before,
  sample,
}: {
  before: string;
  name?: string;
  sample: Sample;
}) {
  const queue = sample.rates.queues[name];
  if (!queue) return <div className="joint direct" />;
  const fill = sample.point.queues[name] ?? 0;
  const isPressed = queue.stalls_per_second > 0 || fill >= 0.5;
  return (
    <div
      className={isPressed ? "joint pressed" : "joint"}
      role="group"
      aria-label={`Queue before ${before}`}
    >
      <b>{percent(fill)}</b>
      <div className="bar">
        <i style={{ width: percent(fill) }} />
      </div>
      <span
        title={
          queue.delay_us === null ? undefined : `A batch waits ${microseconds(queue.delay_us)}`
        }
      >
        {count(queue.stalls_per_second)} <br />
        stalls/s
      </span>
    </div>
  );
}

/** Of many ports: all together, and then the busiest, in an order that holds still. */
function flowsOf(way: "rx" | "tx", rates: Rates) {
  const flowsIn = (section: Rates["ports"]) =>
    Object.entries(section).map(([name, each]) => ({
      name,
      bits: each[`${way}_bits_per_second`],
      packets: each[`${way}_packets_per_second`],
    }));
  const flows = flowsIn(rates.ports);
  if (flows.length <= MOST_PORTS) return flows;
  // A sample has only the busiest ports, but every device.
  const total = (of: "bits" | "packets") =>
    flowsIn(rates.devices).reduce((sum, flow) => sum + flow[of], 0);
  const busiest = [...flows].sort((a, b) => b.bits - a.bits).slice(0, MOST_PORTS - 1);
  return [
    { name: "All ports", bits: total("bits"), packets: total("packets") },
    ...flows.filter((flow) => busiest.includes(flow)),
  ];
}

function Ports({ way, rates }: { way: "rx" | "tx"; rates: Rates }) {
  return (
    <ul className="ends" aria-label={way === "rx" ? "Received" : "Sent"}>
      {flowsOf(way, rates).map(({ name, bits, packets }) => (
        <li key={name}>
          <span className="muted small">
            {name} {way === "rx" ? "in" : "out"}
          </span>
          <b>{bitRate(bits)}</b>
          <span className="muted small">{packetRate(packets)}</span>
        </li>
      ))}
    </ul>
  );
}

export function Diagram({ sample }: { sample: Sample }) {
  const fillOf = (name: string) => sample.point.queues[name] ?? 0;
  const fullestPort = Object.keys(sample.rates.queues)
    .filter((name) => name.startsWith("port:"))
    .sort((a, b) => fillOf(b) - fillOf(a))[0];
  return (
    <div className="diagram">
      <Ports way="rx" rates={sample.rates} />
      {STAGES.flatMap((stage) => [
        <Joint
          key={`to ${stage}`}
          before={stage}
          name={stage === "rx" ? fullestPort : stage}
          sample={sample}
        />,
        <StageBox key={stage} stage={stage} sample={sample} />,
      ])}
      <div className="joint direct" />
      <Ports way="tx" rates={sample.rates} />
    </div>
  );
}
