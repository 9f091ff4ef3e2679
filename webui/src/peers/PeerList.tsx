import { Link } from "wouter";

import { api } from "../api/client";
import { ago, bytes, shortList } from "../format";
import { StateBadge } from "../tunnels/state";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { useParam } from "../ui/Pager";
import { useSearchedList } from "../ui/Search";
import { Table } from "../ui/Table";
import { peerPage } from "./peer";

const LARGEST_FIRST = ["last_handshake", "rx_bytes", "tx_bytes"];

export function PeerList({ tunnel }: { tunnel: string }) {
  const { query, options, searchBox, pager } = useSearchedList(
    "Search peers",
    "Name, key or address",
  );
  const [sort, setSort] = useParam("sort");
  const peers = api.useQuery(
    "get",
    "/api/v1/wireguard/{tunnel}/peers",
    { params: { path: { tunnel }, query: { ...query, sort: (sort || undefined) as "name" } } },
    options,
  );

  function sortBy(order: string) {
    const startsDescending = LARGEST_FIRST.includes(order) && sort !== `-${order}`;
    setSort(startsDescending ? `-${order}` : order, "from");
  }

  return (
    <Card title="Peers" actions={searchBox}>
      <Loaded query={peers}>
        {({ items, total }) => (
          <>
            <Table
              label="Peers"
              rows={items}
              keyOf={(peer) => peer.name}
              order={sort}
              onOrder={sortBy}
              empty={
                total
                  ? "There are no more peers."
                  : query.search
                    ? "No peer matches."
                    : "This tunnel has no peers yet."
              }
              columns={[
                {
                  title: "Peer",
                  sort: "name",
                  look: "name",
                  cell: ({ name }) => (
                    <Link href={peerPage(tunnel, name)}>
                      <bdi>{name}</bdi>
                    </Link>
                  ),
                },
                {
                  title: "State",
                  sort: "state",
                  cell: (peer) => <StateBadge state={peer.state} />,
                },
                {
                  title: "Endpoint",
                  look: "mono",
                  cell: (peer) => peer.state.endpoint ?? peer.endpoint ?? "–",
                },
                { title: "Networks", look: "mono", cell: (peer) => shortList(peer.allowed_ips) },
                {
                  title: "Handshake",
                  sort: "last_handshake",
                  cell: ({ state }) => ago(state.last_handshake),
                },
                {
                  title: "Received",
                  sort: "rx_bytes",
                  look: "number",
                  cell: ({ state }) => bytes(state.rx_bytes),
                },
                {
                  title: "Sent",
                  sort: "tx_bytes",
                  look: "number",
                  cell: ({ state }) => bytes(state.tx_bytes),
                },
              ]}
            />
            {pager(total)}
          </>
        )}
      </Loaded>
    </Card>
  );
}
