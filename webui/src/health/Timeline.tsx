import "./health.css";

import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";

import { api } from "../api/client";
import { count, duration, moment } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { TONES } from "./health";

const AT_FIRST = 6;
const MORE = 50;

export function Timeline() {
  const [limit, setLimit] = useState(AT_FIRST);
  const events = api.useQuery(
    "get",
    "/api/v1/events",
    { params: { query: { limit } } },
    { refetchInterval: 2000, placeholderData: keepPreviousData },
  );
  return (
    <Card title="Timeline" hint="When each problem began and ended.">
      <Loaded query={events}>
        {({ items, next }) => (
          <>
            {!items.length && <p className="muted">Nothing has gone wrong.</p>}
            {items.length > 0 && (
              <ol className="health-list">
                {items.map(({ number, time, change, item, lasted_seconds }) => (
                  <li key={number}>
                    {change === "began" ? (
                      <Badge tone={TONES[item.severity]}>Began</Badge>
                    ) : (
                      <Badge tone="good">Ended</Badge>
                    )}
                    <p className={change === "ended" ? "muted" : undefined}>
                      {item.sentence}
                      {lasted_seconds !== null && ` It lasted ${duration(lasted_seconds)}.`}
                    </p>
                    <time className="aside muted small" dateTime={time}>
                      {moment(time)}
                    </time>
                  </li>
                ))}
              </ol>
            )}
            {next && (
              <div className="row">
                <span className="muted small">These are the latest {count(items.length)}.</span>
                <Button onClick={() => setLimit(limit + MORE)}>Show earlier</Button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
