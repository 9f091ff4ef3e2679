import { type ReactNode, useCallback, useContext, useEffect, useState } from "react";

import { Button } from "./Button";
import { type Ask, holdNavigation } from "./leaving";
import { BeforeClosing, Modal } from "./Modal";

interface Props {
  /** Its name in a sentence, such as "the token". */
  what: string;
  secret: string;
  /** It is known to have arrived where it is needed. */
  isDelivered?: boolean;
  /** Adds the button that ends a dialog. */
  onDone?: () => void;
  /** Shows it, and calls `onKept` when it is saved or copied. */
  children: (onKept: () => void) => ReactNode;
}

/** While a secret is at risk, every way out of the page or dialog asks first. */
function useQuestion(what: string, isAtRisk: boolean, danger: string) {
  const [asked, setAsked] = useState<{ leave: () => void }>();
  const beforeClosing = useContext(BeforeClosing);
  const ask: Ask = useCallback((leave) => setAsked({ leave }), []);

  useEffect(() => (isAtRisk ? holdNavigation(ask) : undefined), [isAtRisk, ask]);
  useEffect(() => (isAtRisk ? beforeClosing(ask) : undefined), [isAtRisk, ask, beforeClosing]);

  const stay = () => setAsked(undefined);
  const question = asked && (
    <Modal title={`Leave without ${what}?`} onClose={stay}>
      <p>{danger}</p>
      <div className="row">
        <Button look="primary" onClick={stay}>
          Stay
        </Button>
        <Button
          look="danger"
          onClick={() => {
            stay();
            asked.leave();
          }}
        >
          Leave anyway
        </Button>
      </div>
    </Modal>
  );
  return { ask, question };
}

/** For as long as the request that makes a one-time secret is under way. */
export function AwaitedSecret({ what }: Pick<Props, "what">) {
  const danger = `If the gateway makes ${what}, it shows it only here, and only once.`;
  return useQuestion(what, true, danger).question;
}

/** It is at risk until it is saved or copied. */
export function OneTimeSecret({ what, secret, isDelivered, onDone, children }: Props) {
  const [kept, setKept] = useState<string>();
  const isAtRisk = kept !== secret && !isDelivered;
  const { ask, question } = useQuestion(
    what,
    isAtRisk,
    `You have not saved or copied ${what}. The gateway has not kept it, and cannot show it again.`,
  );

  const onKept = () => setKept(secret);
  return (
    <div className="stack" onCopy={() => String(getSelection()).includes(secret) && onKept()}>
      {children(onKept)}
      {onDone && (
        <div className="row">
          <Button onClick={() => (isAtRisk ? ask(onDone) : onDone())}>Done</Button>
        </div>
      )}
      {question}
    </div>
  );
}
