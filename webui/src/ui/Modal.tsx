import { Dialog, DialogPanel, DialogTitle } from "@headlessui/react";
import { X } from "lucide-react";
import { createContext, type ReactNode, useCallback, useRef, useState } from "react";

import { useSession } from "../api/session";
import { Button } from "./Button";
import type { Ask } from "./leaving";

/** Has the dialog around the caller ask before it closes, until the result is called. */
export const BeforeClosing = createContext<(ask: Ask) => () => void>(() => () => {});

/** The panel covers the screen, so that a stray click cannot discard what was typed. */
export function Modal(props: { title: string; onClose: () => void; children: ReactNode }) {
  const asking = useRef<Ask>(undefined);
  const beforeClosing = useCallback((ask: Ask) => {
    asking.current = ask;
    return () => (asking.current = undefined);
  }, []);
  const close = () => (asking.current ? asking.current(props.onClose) : props.onClose());
  // The last dialog to open makes all others inert, so it waits for the login that covers the page.
  const who = useSession().data;
  const isCovered = Boolean(who && "hasEnded" in who && who.hasEnded);
  const [isOpen, setOpen] = useState(!isCovered);
  if (!isOpen && !isCovered) setOpen(true);
  return (
    <Dialog open={isOpen} onClose={close} className="modal">
      <DialogPanel className="modal-backdrop">
        <div className="card">
          <div className="row">
            <DialogTitle className="grow">{props.title}</DialogTitle>
            <Button look="quiet" aria-label="Close" icon={<X />} onClick={close} />
          </div>
          <BeforeClosing value={beforeClosing}>{props.children}</BeforeClosing>
        </div>
      </DialogPanel>
    </Dialog>
  );
}
