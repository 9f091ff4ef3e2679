import type { Schemas } from "../api/client";
import { TrialNotice } from "../changes/Countdown";

/** For a dialog that shows new keys, and so covers the banner with the countdown. */
export function OnTrial({ outcome }: { outcome?: Schemas["Outcome"] | null }) {
  return outcome?.pending ? <TrialNotice /> : null;
}
