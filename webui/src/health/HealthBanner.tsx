import { useState } from "react";

import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { type HealthItem, isProblem, TONES } from "./health";
import { HealthList } from "./HealthList";

function Banner({ worst, items }: { worst: HealthItem; items: HealthItem[] }) {
  const [isOpen, setOpen] = useState(false);
  const more = items.length > 1 ? `${items.length - 1} more` : "Details";
  return (
    <section className="health-banner" aria-label="Problems">
      <Notice
        tone={TONES[worst.severity]}
        isQuiet
        actions={
          <Button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {isOpen ? "Hide" : more}
          </Button>
        }
      >
        {worst.sentence}
      </Notice>
      {isOpen && (
        <div className="card">
          <HealthList items={items} onLeave={() => setOpen(false)} />
        </div>
      )}
    </section>
  );
}

/** Notices alone raise none, since a banner that is always there is not read. */
export function HealthBanner({ items }: { items: HealthItem[] }) {
  const worst = items.find(isProblem);
  return worst ? <Banner worst={worst} items={items} /> : null;
}
