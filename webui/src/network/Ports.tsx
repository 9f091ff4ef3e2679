import { type Schemas, usePorts, useStatus } from "../api/client";
import { bytes, list } from "../format";
import { Badge, Empty } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { useHeldList } from "../ui/Search";
import { Table } from "../ui/Table";
import { PortForm, useRemovePort } from "./PortForm";
import { isIn, type Port, ZONE_NAMES } from "./zones";

type Row = { port: Port; state?: Schemas["PortState"] };

const addressesOf = ({ port, state }: Row) => [
  ...(port.dhcp ? [`${state?.lease ?? "waiting"} (DHCP)`] : []),
  ...(port.addresses ?? []),
];

/** A tag or a link's state must be whole, or `vlan 2` would find a hundred others. */
function matches(row: Row, search: string) {
  const { name, zone, device, vlan } = row.port;
  const wholes = [
    ...(vlan ? [`${vlan}`, `vlan ${vlan}`] : ["untagged"]),
    row.state && (row.state.link_up ? "up" : "down"),
  ];
  const texts = [name, ZONE_NAMES[zone], device, ...addressesOf(row)];
  return wholes.includes(search) || texts.some((text) => text.toLowerCase().includes(search));
}

function Link({ state }: Row) {
  if (!state) return "–";
  if (!state.link_up) return <Badge tone="bad">Down</Badge>;
  const isDegraded = state.members?.some((member) => member.why_idle);
  return isDegraded ? <Badge tone="warn">Degraded</Badge> : <Badge tone="good">Up</Badge>;
}

function Actions({ port }: Row) {
  const remove = useRemovePort();
  return (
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
  );
}

const NO_PORTS = (
  <Empty title="No ports yet" action={<Button to="/one-arm">Use one arm</Button>}>
    The gateway needs an inside port and an outside port, or one arm behind your firewall.
  </Empty>
);

export function Ports() {
  const query = usePorts();
  const ports = query.data ?? [];
  const states = new Map(useStatus().data?.ports.map((state) => [state.name, state]));
  const { rows, searchBox, pager } = useHeldList(
    ports.map((port): Row => ({ port, state: states.get(port.name) })),
    matches,
    ["Search ports", "Name, VLAN or address", "ports"],
  );
  const lacksOutside = ports.some(isIn("inside")) && !ports.some(isIn("outside"));
  return (
    <Card
      title="Ports"
      hint="Cleartext stays among inside ports and tunnels; only encrypted packets use outside ports. One arm is both."
      actions={
        <>
          {searchBox}
          <Opener label="Add a port" needs="admin">
            {(close) => (
              <PortForm port={{ zone: lacksOutside ? "outside" : "inside" }} close={close} />
            )}
          </Opener>
        </>
      }
    >
      <Loaded query={query}>
        {() => (
          <>
            <Table
              label="Ports"
              wraps
              rows={rows}
              keyOf={({ port }) => port.name}
              empty={ports.length ? "No port matches." : NO_PORTS}
              columns={[
                { title: "Port", cell: ({ port }) => <b>{port.name}</b> },
                { title: "Zone", cell: ({ port }) => ZONE_NAMES[port.zone] },
                { title: "Link", cell: (row) => <Link {...row} /> },
                { title: "Device", look: "mono", cell: ({ port }) => port.device },
                {
                  title: "VLAN",
                  cell: ({ port }) =>
                    port.vlan ? `VLAN ${port.vlan}` : <span className="muted">Untagged</span>,
                },
                { title: "Addresses", look: "mono", cell: (row) => list(addressesOf(row)) },
                {
                  title: "Traffic",
                  look: "number",
                  cell: ({ state }) =>
                    state ? `${bytes(state.rx_bytes)} in, ${bytes(state.tx_bytes)} out` : "–",
                },
                { title: "Actions", look: "actions", cell: (row) => <Actions {...row} /> },
              ]}
            />
            {pager}
          </>
        )}
      </Loaded>
    </Card>
  );
}
