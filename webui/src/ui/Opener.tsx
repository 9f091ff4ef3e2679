import { type ComponentProps, type ReactNode, useState } from "react";

import { Reviewer } from "../changes/Reviewer";
import { Button } from "./Button";
import { OpenedAs } from "./Form";
import { Modal } from "./Modal";

interface OpenerProps extends Omit<ComponentProps<typeof Button>, "children" | "title"> {
  label: string;
  title?: string;
  children: (close: () => void) => ReactNode;
}

/** A button, and the dialog that it opens. */
export function Opener({ label, title, children, ...button }: OpenerProps) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {isOpen && (
        <Modal title={title ?? label} onClose={close}>
          <OpenedAs value={button.needs}>
            <Reviewer>{children(close)}</Reviewer>
          </OpenedAs>
        </Modal>
      )}
    </>
  );
}

interface AskProps extends Omit<OpenerProps, "children" | "onClick"> {
  question: string;
  action: () => Promise<unknown>;
}

/** For what cannot be rolled back. */
export function AskFirst({ question, action, ...opener }: AskProps) {
  return (
    <Opener {...opener}>
      {(close) => (
        <>
          <p>{question}</p>
          <div className="row">
            <Button look="danger" needs={opener.needs} onClick={() => action().finally(close)}>
              {opener.label}
            </Button>
            <Button onClick={close}>Cancel</Button>
          </div>
        </>
      )}
    </Opener>
  );
}
