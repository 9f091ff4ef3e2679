import { http, type Schemas, useBonds, usePorts, useStatus } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { bitRate, capitalised, plural, shortList } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { type Bond, BondForm } from "./BondForm";
import { PortForm } from "./PortForm";

type Member = Schemas["BondMember"];

const TONES = { active: "good", backup: "plain", negotiating: "warn", down: "bad" } as const;

function linkOf({ link_up, speed_mbps }: Member) {
  if (!link_up) return "No link";
  return speed_mbps ? `Link up, ${bitRate(speed_mbps * 1e6)}` : "Link up";
}

function remarkOn({ why_idle, lacp, state }: Member) {
  const partner =
    lacp && `Partner ${lacp.partner_mac}, key ${lacp.partner_key}, port ${lacp.partner_port}.`;
  return [
    why_idle && `${capitalised(why_idle)}.`,
    state === "backup" && "It takes over if the active one fails.",
    partner,
  ]
    .filter(Boolean)
    .join(" ");
}

function Members(props: { bond: Bond; live?: Member[] | null; isUsed: boolean }) {
  const { bond, live, isUsed } = props;
  return (
    <Table
      label={`Members of ${bond.name}`}
      wraps
      rows={bond.members.map((device) => ({
        device,
        member: live?.find((each) => each.device === device),
      }))}
      keyOf={({ device }) => device}
      empty="It has no members."
      columns={[
        { title: "Member", look: "mono", cell: ({ device }) => device },
        {
          title: "State",
          cell: ({ member }) =>
            member ? (
              <Badge tone={TONES[member.state]}>{capitalised(member.state)}</Badge>
            ) : (
              <Badge>{isUsed ? "Unknown" : "Not in use"}</Badge>
            ),
        },
        { title: "Link", cell: ({ member }) => member && linkOf(member) },
        { title: "Details", look: "name", cell: ({ member }) => member && remarkOn(member) },
      ]}
    />
  );
}

function OneBond({ bond }: { bond: Bond }) {
  const { name } = bond;
  const device = `bond:${name}`;
  const ports = (usePorts().data ?? []).flatMap((port) =>
    port.device === device ? port.name : [],
  );
  const status = useStatus();
  const live = status.error ? undefined : status.data?.ports.find((p) => p.device === device);
  const change = useChange();
  const remove = () =>
    change((terms) =>
      http.DELETE("/api/v1/bonds/{name}", { params: { ...terms, path: { name } } }),
    );
  return (
    <div className="inset" role="group" aria-label={`Bond ${name}`}>
      <div className="row">
        <h3>{name}</h3>
        <Badge>{bond.mode === "active-backup" ? "Active-backup" : "LACP"}</Badge>
        <span className="muted small grow">
          {ports.length
            ? `${plural(ports.length, "port")}: ${shortList(ports)}`
            : "No port uses it, so Linux keeps its NICs."}
        </span>
        <div>
          <Opener
            look="quiet"
            label="Add a port"
            title={`Add a port on ${name}`}
            aria-label={`Add a port on ${name}`}
            needs="admin"
          >
            {(close) => <PortForm port={{ device }} close={close} />}
          </Opener>
          <Opener
            look="quiet"
            label="Edit"
            title={`Edit the bond ${name}`}
            aria-label={`Edit the bond ${name}`}
            needs="admin"
          >
            {(close) => <BondForm bond={bond} close={close} />}
          </Opener>
          <Button
            look="quiet"
            needs="admin"
            aria-label={`Remove the bond ${name}`}
            blocked={ports.length > 0 && `First move or remove its ports: ${shortList(ports)}.`}
            onClick={remove}
          >
            Remove
          </Button>
        </div>
      </div>
      <Members bond={bond} live={live?.members} isUsed={ports.length > 0} />
    </div>
  );
}

export function Bonds() {
  const bonds = useBonds();
  return (
    <Card
      title="Bonds"
      hint="Several NICs as one device, which outlasts a failed link."
      actions={
        <Opener label="Add a bond" needs="admin">
          {(close) => <BondForm close={close} />}
        </Opener>
      }
    >
      {bonds.data?.length !== 0 && (
        <Loaded query={bonds}>
          {(found) => found.map((bond) => <OneBond key={bond.name} bond={bond} />)}
        </Loaded>
      )}
    </Card>
  );
}
