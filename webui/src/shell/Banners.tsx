import { useEffect } from "react";

import { queries, useStatus } from "../api/client";
import { TrialNotice } from "../changes/Countdown";
import { clockTime } from "../format";
import { HealthBanner } from "../health/HealthBanner";
import { Reboot } from "../system/Power";
import { Notice } from "../ui/Bits";

/** What must be seen on every page. */
export function Banners() {
  const { data, error, dataUpdatedAt } = useStatus();
  const revision = data?.revision;
  useEffect(() => {
    void queries.invalidateQueries(undefined, { cancelRefetch: false });
  }, [revision]);

  return (
    <div className="banners">
      {error ? (
        <Notice tone="bad">
          <b>The gateway is not answering.</b> Trying again
          {data ? `; what you see is from ${clockTime(dataUpdatedAt)}.` : "."}
        </Notice>
      ) : (
        <HealthBanner items={data?.health ?? []} />
      )}
      {Boolean(data?.appliance?.reboot_pending.length) && (
        <Notice actions={<Reboot />}>
          <b>Reboot pending.</b> {data?.appliance?.reboot_pending.join(" ")}
        </Notice>
      )}
      <TrialNotice />
    </div>
  );
}
