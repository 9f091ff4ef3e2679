import type { Schemas } from "../api/client";
import { Notice } from "../ui/Bits";

/** For a dialog that shows new keys, and so covers the banner with the countdown. */
export function OnTrial({ outcome }: { outcome?: Schemas["Outcome"] | null }) {
  if (!outcome?.pending) return null;
  return (
    <Notice tone="warn">
      The old key comes back unless you close this dialog and keep the change in time.
    </Notice>
  );
}
