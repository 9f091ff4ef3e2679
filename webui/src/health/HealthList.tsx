import "./health.css";

import { useId } from "react";
import { Link } from "wouter";

import { ago, moment, words } from "../format";
import { Badge } from "../ui/Bits";
import { type HealthItem, TONES } from "./health";

function Row({ item, onLeave }: { item: HealthItem; onLeave?: () => void }) {
  const id = useId();
  return (
    <li>
      <Badge tone={TONES[item.severity]}>{words(item.severity)}</Badge>
      <div>
        <p id={id}>{item.sentence}</p>
        <p className="muted">{item.remedy}</p>
      </div>
      <span className="aside small">
        <time className="muted" dateTime={item.since} title={moment(item.since)}>
          {ago(item.since)}
        </time>
        <Link href={item.link} aria-describedby={id} onClick={onLeave}>
          View
        </Link>
      </span>
    </li>
  );
}

export function HealthList({ items, onLeave }: { items: HealthItem[]; onLeave?: () => void }) {
  return (
    <ul className="health-list">
      {items.map((item) => (
        <Row key={item.id} item={item} onLeave={onLeave} />
      ))}
    </ul>
  );
}
