import "./SessionEnded.css";

import { Dialog, DialogPanel, DialogTitle } from "@headlessui/react";

import { logOut } from "../api/session";
import { Button } from "../ui/Button";
import { LoginForm } from "./Entrance";
import { Brand } from "./Sidebar";

/** Covers the page, which stays as it was: whoever finds the screen may not be its user. */
export function SessionEnded({ user }: { user: string }) {
  return (
    <Dialog open onClose={() => {}} className="session-ended">
      <DialogPanel className="entrance">
        <Brand />
        <div className="card">
          <DialogTitle as="h1">Your session has ended</DialogTitle>
          <p className="muted">
            Log in again as <b>{user}</b> to go on where you were, with all that you had typed. If
            someone else logs in, that is discarded.
          </p>
          <LoginForm user={user} />
        </div>
        <Button look="quiet" onClick={logOut}>
          Discard it and log out
        </Button>
      </DialogPanel>
    </Dialog>
  );
}
