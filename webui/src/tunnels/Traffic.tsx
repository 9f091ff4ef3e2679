import { api, type Schemas } from "../api/client";
import { bitRate, bytes, plural } from "../format";
import { Chart } from "../ui/Chart";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";

type Counters = Pick<Schemas["TunnelState"], "rx_bytes" | "rx_packets" | "tx_bytes" | "tx_packets">;

const GRAPH_SECONDS = 300;

export const trafficFacts = (state: Counters): [string, string][] => [
  ["Received", `${bytes(state.rx_bytes)} in ${plural(state.rx_packets, "packet")}`],
  ["Sent", `${bytes(state.tx_bytes)} in ${plural(state.tx_packets, "packet")}`],
];

/** Of a WireGuard or IPsec tunnel, or of one peer. */
export function Traffic({ tunnel, peer }: { tunnel: string; peer?: string }) {
  const query = api.useQuery(
    "get",
    "/api/v1/telemetry/traffic/{tunnel}",
    { params: { path: { tunnel }, query: { peer } } },
    { refetchInterval: 2000 },
  );
  return (
    <Card title="Traffic" hint="The last five minutes">
      <Loaded query={query}>
        {({ points }) => (
          <Chart
            label="Traffic"
            points={points}
            seconds={GRAPH_SECONDS}
            format={bitRate}
            least={10_000}
            lines={[
              { label: "Sent", colour: 3, value: (point) => point.tx_bits },
              { label: "Received", colour: 1, value: (point) => point.rx_bits },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
