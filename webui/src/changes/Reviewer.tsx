import { createContext, type ReactNode, useContext, useState } from "react";

import { dataOf, queries, type Schemas } from "../api/client";
import { Unreachable } from "../api/errors";
import { useToast } from "../ui/Toasts";
import { type Answer, Review, Unanswered } from "./Review";
import { isUndone, noteOwnTrial, type Trial } from "./trial";

type Outcome = Schemas["Outcome"];
type Reply = Outcome | { outcome?: Outcome | null };

/** A request's parameters, but for its path. */
export interface Terms {
  query: { dry_run?: boolean; confirm_within?: number };
  header?: { "if-match": string };
}

interface Options<Data> {
  alwaysAsk?: boolean;
  /** The reply is the only copy of a secret, so it is awaited even if its user tires of that. */
  holdsSecret?: boolean;
  /** More that the change disturbs. */
  also?: (preview: Data) => string[];
  /** More for the review to show. */
  details?: (preview: Data) => ReactNode;
}

const Context = createContext<(dialog: ReactNode) => void>(() => {});

const outcomeOf = (reply: Reply) => ("plan" in reply ? reply : reply.outcome) as Outcome;

/** Makes a change. If its plan disturbs anything, that is shown first.
 * Undefined if it is declined, or if it cut its own reply off. */
export function useChange() {
  const show = useContext(Context);
  const toast = useToast();

  function converse<Result>(
    dialog: (end: (result: Result) => void, fail: (error: unknown) => void) => ReactNode,
  ) {
    return new Promise<Result>((end, fail) => show(dialog(end, fail))).finally(() => show(null));
  }

  async function awaitOnTrial<Data>(reply: Promise<Data>, trial: Trial, holdsSecret: boolean) {
    noteOwnTrial(trial);
    const inForce = reply.then(
      async (data) => ((await isUndone(trial)) ? undefined : data),
      (error) => {
        if (error instanceof Unreachable) return undefined;
        noteOwnTrial(undefined);
        throw error;
      },
    );
    const answer = await converse<Data | undefined>((end, fail) => {
      inForce.then((data) => data && end(data), fail);
      return <Unanswered close={() => end(undefined)} />;
    });
    return answer ?? (holdsSecret ? inForce : undefined);
  }

  return async function change<Data extends Reply>(
    send: (terms: Terms) => Promise<{ data?: Data }>,
    { alwaysAsk = false, holdsSecret = false, also, details }: Options<Data> = {},
  ): Promise<Data | undefined> {
    const preview = await dataOf(send({ query: { dry_run: true } }));
    const { plan, revision } = outcomeOf(preview);
    const interrupts = [...plan.interrupts, ...(also?.(preview) ?? [])];
    const mustAsk = alwaysAsk || interrupts.length || plan.needs_confirmation;
    const query = mustAsk
      ? await converse<Answer>((answer) => (
          <Review plan={{ ...plan, interrupts }} details={details?.(preview)} answer={answer} />
        ))
      : {};
    if (!query) return undefined;
    // What was planned is what is applied.
    const sent = dataOf(send({ query, header: { "if-match": `"${revision}"` } }));
    const reply = await (query.confirm_within && plan.change_count
      ? awaitOnTrial(
          sent,
          {
            revision: revision + 1,
            deadline: Date.now() + 1000 * query.confirm_within,
            confirmAt: plan.confirm_at,
          },
          holdsSecret,
        )
      : sent);
    if (reply) toast(`${outcomeOf(reply).plan.summary}.`);
    void queries.invalidateQueries();
    return reply;
  };
}

/** Where the review appears. In a dialog it has to be that dialog's child, to be on top of it. */
export function Reviewer({ children }: { children: ReactNode }) {
  const [dialog, setDialog] = useState<ReactNode>();
  return (
    <Context value={setDialog}>
      {children}
      {dialog}
    </Context>
  );
}
