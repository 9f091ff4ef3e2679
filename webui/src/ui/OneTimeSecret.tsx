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

/** Until its secret is saved or copied, every way out of the page or dialog asks first. */
export function OneTimeSecret({ what, secret, isDelivered, onDone, children }: Props) {
  const [kept, setKept] = useState<string>();
  const [question, setQuestion] = useState<{ leave: () => void }>();
  const beforeClosing = useContext(BeforeClosing);
  const ask: Ask = useCallback((leave) => setQuestion({ leave }), []);
  const isAtRisk = kept !== secret && !isDelivered;

  useEffect(() => (isAtRisk ? holdNavigation(ask) : undefined), [isAtRisk, ask]);
  useEffect(() => (isAtRisk ? beforeClosing(ask) : undefined), [isAtRisk, ask, beforeClosing]);

  const onKept = () => setKept(secret);
  const stay = () => setQuestion(undefined);
  return (
    <div className="stack" onCopy={() => String(getSelection()).includes(secret) && onKept()}>
      {children(onKept)}
      {onDone && (
        <div className="row">
          <Button onClick={() => (isAtRisk ? ask(onDone) : onDone())}>Done</Button>
        </div>
      )}
      {question && (
        <Modal title={`Leave without ${what}?`} onClose={stay}>
          <p>
            You have not saved or copied {what}. The gateway has not kept it, and cannot show it
            again.
          </p>
          <div className="row">
            <Button look="primary" onClick={stay}>
              Stay
            </Button>
            <Button
              look="danger"
              onClick={() => {
                stay();
                question.leave();
              }}
            >
              Leave anyway
            </Button>
          </div>
        </Modal>
      )}
    </div>
  );
}
