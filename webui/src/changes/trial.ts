import { useEffect, useState, useSyncExternalStore } from "react";

import { http, useStatus } from "../api/client";

/** A revision that is rolled back unless it is kept. */
export interface Trial {
  revision: number;
  /** By the browser's clock, which counts on while the gateway cannot be reached. */
  deadline: number;
  /** The gateway's new addresses, if the change takes away the one in use. */
  confirmAt?: string[] | null;
}

const listeners = new Set<() => void>();
let own: Trial | undefined;

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Noted before the change is sent, since its reply may be the first thing that it cuts off. */
export function noteOwnTrial(trial?: Trial) {
  own = trial;
  listeners.forEach((listener) => listener());
}

/** The one that waits, as the gateway says; or, until it says, the one that this page has sent. */
export function useTrial(): Trial | undefined {
  const { data, dataUpdatedAt } = useStatus();
  const sent = useSyncExternalStore(subscribe, () => own);
  if (!data?.pending) {
    const isOpen = sent && sent.revision > (data?.revision ?? 0) && dataUpdatedAt < sent.deadline;
    return isOpen ? sent : undefined;
  }
  const { revision, seconds_left } = data.pending;
  const confirmAt = sent?.revision === revision ? sent.confirmAt : undefined;
  return { revision, deadline: dataUpdatedAt + 1000 * seconds_left, confirmAt };
}

/** It may be the rollback that lets a change's reply through at last. */
export async function isUndone({ revision }: Trial): Promise<boolean> {
  const status = await http.GET("/api/v1/status").catch(() => undefined);
  return status?.data?.lapsed === revision;
}

export function useSecondsUntil(deadline: number): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((tick) => tick + 1), 500);
    return () => clearInterval(timer);
  }, []);
  return Math.max(0, Math.ceil((deadline - Date.now()) / 1000));
}
