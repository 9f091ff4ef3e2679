import { api, usePorts, useStatus } from "../api/client";
import { bytes, list, words } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card, Page } from "../ui/Page";
import { useSearchedList } from "../ui/Search";
import { Table } from "../ui/Table";
import { PortForm, useRemovePort } from "./PortForm";
import { Routes } from "./Routes";

function Ports() {
  const ports = usePorts();
  const live = useStatus().data?.ports;
  const remove = useRemovePort();
  const zone = ports.data?.some((port) => port.zone === "inside") ? "outside" : "inside";
  return (
    <Card
      title="Ports"
      hint="Cleartext stays among inside ports and tunnels; only encrypted packets use outside ports."
      actions={
        <Opener label="Add a port" needs="admin">
          {(close) => <PortForm port={{ zone }} close={close} />}
        </Opener>
      }
    >
      <Loaded query={ports}>
        {(rows) => (
          <Table
            label="Ports"
            wraps
            rows={rows.map((port) => ({
              port,
              state: live?.find(({ name }) => name === port.name),
            }))}
            keyOf={({ port }) => port.name}
            empty="No ports yet. The gateway needs one inside and one outside."
            columns={[
              { title: "Port", cell: ({ port }) => <b>{port.name}</b> },
              { title: "Zone", cell: ({ port }) => words(port.zone) },
              {
                title: "Link",
                cell: ({ state }) =>
                  !state ? (
                    "–"
                  ) : state.link_up ? (
                    <Badge tone="good">Up</Badge>
                  ) : (
                    <Badge tone="bad">Down</Badge>
                  ),
              },
              { title: "Device", look: "mono", cell: ({ port }) => port.device },
              {
                title: "Addresses",
                look: "mono",
                cell: ({ port, state }) =>
                  list([
                    ...(port.dhcp ? [`${state?.lease ?? "waiting"} (DHCP)`] : []),
                    ...(port.addresses ?? []),
                  ]),
              },
              {
                title: "Traffic",
                look: "number",
                cell: ({ state }) =>
                  state ? `${bytes(state.rx_bytes)} received, ${bytes(state.tx_bytes)} sent` : "–",
              },
              {
                title: "Actions",
                look: "actions",
                cell: ({ port }) => (
                  <>
                    <Opener
                      look="quiet"
                      label="Edit"
                      title={`Edit ${port.name}`}
                      aria-label={`Edit ${port.name}`}
                      needs="admin"
                    >
                      {(close) => <PortForm port={port} close={close} />}
                    </Opener>
                    <Button
                      look="quiet"
                      needs="admin"
                      aria-label={`Remove ${port.name}`}
                      onClick={() => remove(port.name)}
                    >
                      Remove
                    </Button>
                  </>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Neighbours() {
  const { query, options, searchBox, pager } = useSearchedList(
    "Search neighbours",
    "Address, MAC or port",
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
      <Routes />
      <Neighbours />
    </Page>
  );
}
