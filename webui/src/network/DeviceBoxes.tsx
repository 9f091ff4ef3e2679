import { useWatch } from "react-hook-form";

import { api, usePorts } from "../api/client";
import { shortList } from "../format";
import { Box } from "../ui/Form";

/** A port's device and VLAN. `port` is its name, if it exists already. */
export function DeviceBoxes({ port }: { port?: string }) {
  const devices =
    api.useQuery("get", "/api/v1/devices", { params: { query: { shared: true } } }).data?.items ??
    [];
  const chosen = useWatch<{ device: string }, "device">({ name: "device" }).trim();
  const sharers = (usePorts().data ?? [])
    .filter(({ name, device }) => device === chosen && name !== port)
    .map(({ name, vlan }) => `${name} (${vlan ? `VLAN ${vlan}` : "untagged"})`);
  return (
    <div className="pair">
      <Box
        name="device"
        label="Device"
        list="devices"
        required
        placeholder={devices.find((each) => !each.in_use)?.device ?? "linux:eth1"}
        hint={
          sharers.length
            ? `Shared with ${shortList(sharers)}.`
            : "A NIC or a bond, which Penstock takes from Linux. pci: is many times faster than linux:."
        }
      />
      <datalist id="devices">
        {devices.map(({ device, description }) => (
          <option key={device} value={device} label={description} />
        ))}
      </datalist>
      <Box
        name="vlan"
        label="VLAN"
        inputMode="numeric"
        placeholder="Untagged"
        hint="Its 802.1Q tag, from 1 to 4094. Ports share a device if their VLANs differ."
      />
    </div>
  );
}
