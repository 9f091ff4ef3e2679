import { api } from "../api/client";
import { words } from "../format";
import { Badge } from "../ui/Bits";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { useSearchedList } from "../ui/Search";
import { Table } from "../ui/Table";
import { Bonds } from "./Bonds";
import { Ports } from "./Ports";
import { Routes } from "./Routes";

function Neighbours() {
  const { query, options, searchBox, pager } = useSearchedList(
    "Search neighbours",
    "Address, MAC or port",
    "neighbours",
  );
  return (
    <Card
      title="Neighbours"
      hint="The machines on the ports' own links, as ARP and ND have found them."
      actions={searchBox}
    >
      <Loaded query={api.useQuery("get", "/api/v1/neighbours", { params: { query } }, options)}>
        {({ items, total }) => (
          <>
            <Table
              label="Neighbours"
              rows={items}
              empty={query.search ? "No neighbour matches." : "None has been heard from."}
              columns={[
                { title: "Address", look: "mono", cell: (entry) => entry.address },
                { title: "Port", cell: (entry) => entry.port },
                { title: "MAC", look: "mono", cell: (entry) => entry.mac ?? "–" },
                {
                  title: "State",
                  cell: (entry) => (
                    <Badge tone={entry.mac ? "plain" : "bad"}>{words(entry.state)}</Badge>
                  ),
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

export default function NetworkPage() {
  return (
    <Page title="Network">
      <Ports />
      <Bonds />
      <Routes />
      <Neighbours />
    </Page>
  );
}
