import "./review.css";

import { type ReactNode, useState } from "react";

import type { Schemas } from "../api/client";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Modal } from "../ui/Modal";
import { TrialNotice, WhereToConfirm } from "./Countdown";
import { Difference } from "./Difference";
import { useTrial } from "./trial";

const CONFIRM_SECONDS = 60;
// Long enough to open another address, accept its certificate and log in.
const MOVING_SECONDS = 300;

/** Undefined if the change is declined. */
export type Answer = { confirm_within?: number } | undefined;

interface Props {
  plan: Schemas["Plan"];
  details?: ReactNode;
  answer: (answer: Answer) => void;
}

export function Review({ plan, details, answer }: Props) {
  const [isTrial, setTrial] = useState(false);
  const seconds = plan.confirm_at ? MOVING_SECONDS : CONFIRM_SECONDS;
  return (
    <Modal title="Review this change" onClose={() => answer(undefined)}>
      <div className="plan stack" role="group" aria-label="The plan" tabIndex={0}>
        {plan.needs_confirmation && (
          <Notice tone="warn">
            {plan.needs_confirmation} It is rolled back after {seconds} s unless you keep it.{" "}
            {plan.confirm_at && <WhereToConfirm addresses={plan.confirm_at} />}
          </Notice>
        )}
        {plan.interrupts.length > 0 && (
          <Notice tone="warn">
            <ul className="sentences">
              {plan.interrupts.map((sentence, index) => (
                <li key={index}>{sentence}</li>
              ))}
            </ul>
          </Notice>
        )}
        {plan.warnings.length > 0 && <Notice>{plan.warnings.join("\n")}</Notice>}
        {details}
        <Difference difference={plan} />
      </div>
      {plan.change_count > 1 && <p className="muted small">{plan.summary}.</p>}
      {!plan.needs_confirmation && (
        <label className="tick">
          <input type="checkbox" checked={isTrial} onChange={() => setTrial(!isTrial)} />
          <span>Roll back after {seconds} s unless I keep it</span>
        </label>
      )}
      <div className="row">
        <Button
          look="primary"
          onClick={() =>
            answer(isTrial || plan.needs_confirmation ? { confirm_within: seconds } : {})
          }
        >
          {plan.restarts_dataplane ? "Apply and restart" : "Apply"}
        </Button>
        <Button onClick={() => answer(undefined)}>Cancel</Button>
      </div>
    </Modal>
  );
}

/** Stays for as long as a change on trial has no reply, above the form that it came from. */
export function Unanswered({ close }: { close: () => void }) {
  const trial = useTrial();
  return (
    <Modal title={trial ? "Waiting for the gateway" : "The gateway is back"} onClose={close}>
      <TrialNotice otherwise="The Changes page shows what is in force." />
    </Modal>
  );
}
