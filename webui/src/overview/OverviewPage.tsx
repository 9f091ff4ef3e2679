import { Plus } from "lucide-react";

import { usePorts, useStatus, useTunnels } from "../api/client";
import { useTelemetry } from "../api/telemetry";
import { bitRate, packetRate } from "../format";
import { HealthList } from "../health/HealthList";
import { Timeline } from "../health/Timeline";
import { IpsecList } from "../ipsec/IpsecList";
import { isIn } from "../network/zones";
import { Drops, Throughput } from "../pipeline/graphs";
import { Verdict } from "../pipeline/Verdict";
import { TunnelTable } from "../tunnels/TunnelTable";
import { Empty, Stat } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded, Loading } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { GatewayStat, LinksUp, TunnelsUp } from "./Stats";

function FirstSteps() {
  const ports = usePorts().data;
  if (!ports) return <Loading />;
  return !ports.some(isIn("inside")) || !ports.some(isIn("outside")) ? (
    <Empty
      title="First, give the gateway its ports"
      action={
        <div className="row">
          <Button look="primary" to="/network">
            Add ports
          </Button>
          <Button to="/one-arm">Use one arm</Button>
        </div>
      }
    >
      It needs an inside port, towards your network, and an outside port, towards the internet. A VM
      or a cloud instance usually has one arm instead: a single port, behind your firewall.
    </Empty>
  ) : (
    <Empty
      title="No tunnels yet"
      action={
        <Button look="primary" needs="operator" to="/new-tunnel">
          Make the first tunnel
        </Button>
      }
    >
      It takes a minute, and ends with a file for the far side.
    </Empty>
  );
}

export default function OverviewPage() {
  const status = useStatus();
  const tunnels = useTunnels();
  const telemetry = useTelemetry();
  const point = telemetry.isLive ? telemetry.sample?.point : undefined;
  const span = { points: telemetry.points, seconds: 300 };
  const known = status.error || tunnels.error ? undefined : tunnels.data?.items;
  const ipsec = status.data?.ipsec ?? [];
  const hasWireguard = Boolean(tunnels.data?.items.length);

  return (
    <Page
      title="Overview"
      actions={
        <Button look="primary" icon={<Plus />} needs="operator" to="/new-tunnel">
          New tunnel
        </Button>
      }
    >
      <Loaded query={status}>
        {(state) => (
          <>
            <div className="stats">
              <GatewayStat status={state} isKnown={!status.error} />
              <Stat
                label="Throughput"
                value={point ? bitRate(point.sealed_bits + point.opened_bits) : "–"}
                note={point && `${packetRate(point.received_packets)} received`}
              />
              <TunnelsUp status={state} tunnels={known} />
              <LinksUp ports={state.ports} />
            </div>
            {state.health.length > 0 && (
              <Card title="Health">
                <HealthList items={state.health} />
              </Card>
            )}
          </>
        )}
      </Loaded>
      <Verdict telemetry={telemetry} actions={<Button to="/pipeline">See the pipeline</Button>} />
      <div className={telemetry.isLive ? "columns" : "columns stale"}>
        <Throughput {...span} />
        <Drops {...span} />
      </div>
      {(hasWireguard || !ipsec.length) && (
        <Card title={hasWireguard ? "WireGuard tunnels" : "Tunnels"}>
          <Loaded query={tunnels}>
            {({ items }) => <TunnelTable tunnels={items} empty={<FirstSteps />} />}
          </Loaded>
        </Card>
      )}
      {ipsec.length > 0 && <IpsecList />}
      <Timeline />
    </Page>
  );
}
