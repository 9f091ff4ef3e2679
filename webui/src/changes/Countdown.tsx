import { Fragment, type ReactNode, useState } from "react";
import { Link } from "wouter";

import { http, queries, useStatus } from "../api/client";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { useRollbackRole } from "./rollback";
import { type Trial, useSecondsUntil, useTrial } from "./trial";

const DISMISSED = "penstock-lapse-dismissed";

function urlAt(address: string): string {
  const url = new URL("/", location.href);
  url.hostname = address.includes(":") ? `[${address}]` : address;
  return url.href;
}

export function WhereToConfirm({ addresses }: { addresses: string[] }) {
  if (!addresses.length) {
    return (
      <>
        This address stops answering, and no new one is known: keep the change at another address of
        the gateway, or at its console.
      </>
    );
  }
  return (
    <>
      The gateway moves to{" "}
      {addresses.map(urlAt).map((url, index) => (
        <Fragment key={url}>
          {index > 0 && " or "}
          <a href={url} target="_blank" rel="noreferrer">
            {url}
          </a>
        </Fragment>
      ))}
      : log in there to keep the change.
    </>
  );
}

function Countdown({ revision, deadline, confirmAt }: Trial) {
  const left = useSecondsUntil(deadline);
  const { data, error } = useStatus();
  const needs = useRollbackRole(revision - 1);
  const isInForce = data?.pending?.revision === revision;
  const decide = (path: "/api/v1/config/confirm" | "/api/v1/config/cancel") => async () => {
    await http.POST(path, { params: { query: { revision } } });
    await queries.invalidateQueries();
  };
  const actions = isInForce && !error && (
    <>
      <Button look="primary" needs={needs} onClick={decide("/api/v1/config/confirm")}>
        Keep it
      </Button>
      <Button needs={needs} onClick={decide("/api/v1/config/cancel")}>
        Roll back now
      </Button>
    </>
  );
  if (!left && error) {
    return (
      <Notice tone="warn">
        The time is up. Unless revision {revision} was kept from elsewhere, the gateway has rolled
        it back, and this page reconnects by itself.
      </Notice>
    );
  }
  return (
    <Notice tone="warn" actions={actions}>
      {isInForce ? (
        <>
          <Link href={`/changes/${revision}`}>Revision {revision}</Link> is in force, and
        </>
      ) : (
        `Revision ${revision} has been sent, and`
      )}{" "}
      will be rolled back in <b role="timer">{left} s</b> unless you keep it.{" "}
      {confirmAt && <WhereToConfirm addresses={confirmAt} />}
    </Notice>
  );
}

/** The change that is on trial, or the one that has just lapsed. */
export function TrialNotice({ otherwise }: { otherwise?: ReactNode }) {
  const trial = useTrial();
  const lapsed = useStatus().data?.lapsed;
  const [dismissed, setDismissed] = useState(() => localStorage.getItem(DISMISSED));
  if (trial) return <Countdown {...trial} />;
  if (!lapsed || dismissed === String(lapsed)) return otherwise;
  function dismiss() {
    localStorage.setItem(DISMISSED, String(lapsed));
    setDismissed(String(lapsed));
  }
  return (
    <Notice tone="warn" actions={<Button onClick={dismiss}>Got it</Button>}>
      <Link href={`/changes/${lapsed}`}>Revision {lapsed}</Link> was rolled back, as nobody kept it
      in time. The configuration from before it is in force.
    </Notice>
  );
}
