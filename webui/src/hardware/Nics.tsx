import type { Schemas } from "../api/client";
import { count, shortList } from "../format";
import { PortForm, useRemovePort } from "../network/PortForm";
import { Badge, Empty, Facts, Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";

type Nic = Schemas["Nic"];

const slot = (link: Nic["pcie"]) =>
  link && `${link.speed_gts} GT/s × ${link.width}, ${Math.round(link.gbps)} Gbit/s`;

function link({ link_up, speed_mbps }: Nic) {
  if (link_up === null) return <Badge>Unknown</Badge>;
  return link_up ? (
    <Badge tone="good">Up{speed_mbps ? `, ${count(speed_mbps)} Mbit/s` : ""}</Badge>
  ) : (
    <Badge>Down</Badge>
  );
}

/** A NIC that is shared or in a bond is not given back by removing one port. */
function Action({ nic }: { nic: Nic }) {
  const remove = useRemovePort();
  const { address, bond, ports = [] } = nic;
  const [port] = ports;
  if (bond || ports.length > 1) {
    const device = bond ? `bond:${bond}` : `pci:${address}`;
    return (
      <Button to={port ? `/network?ports=${device}` : "/network"}>
        {bond ? "See its bond" : "See its ports"}
      </Button>
    );
  }
  return port ? (
    <Button needs="admin" aria-label={`Unbind ${address}`} onClick={() => remove(port)}>
      Unbind
    </Button>
  ) : (
    <Opener
      label="Bind"
      title={`Make ${address} a port`}
      aria-label={`Bind ${address}`}
      needs="admin"
      blocked={nic.refusal ?? false}
    >
      {(close) => <PortForm port={{ device: `pci:${address}` }} close={close} />}
    </Opener>
  );
}

function OneNic({ nic }: { nic: Nic }) {
  const { address, bond, ports = [] } = nic;
  return (
    <li className="inset">
      <div className="row">
        <h3>{nic.model}</h3>
        <code className="muted">{address}</code>
        {nic.is_management && <Badge>Management</Badge>}
        {bond && <Badge>Bond {bond}</Badge>}
        {ports.length > 0 && (
          <Badge tone="good">
            {ports.length > 1 ? "Ports" : "Port"} {shortList(ports, 2)}
          </Badge>
        )}
        <span className="grow" />
        <Action nic={nic} />
      </div>
      <Facts
        facts={[
          ["Link", link(nic)],
          ["Driver", [nic.driver, nic.interface].filter(Boolean).join(", as ") || null],
          ["MAC", nic.mac],
          ["Firmware", nic.firmware],
          ["PCIe", slot(nic.pcie)],
          ["NUMA node", nic.node],
          ["IOMMU group", nic.iommu_group],
        ]}
      />
      {nic.link_unknown_because && (
        <p className="muted small">The link is unknown: {nic.link_unknown_because}.</p>
      )}
      {nic.refusal && <p className="muted small">{nic.refusal}.</p>}
      {nic.findings.map(({ text }) => (
        <Notice key={text} tone="warn">
          {text}
        </Notice>
      ))}
    </li>
  );
}

export function Nics({ nics }: { nics: Nic[] }) {
  return (
    <Card
      title="NICs"
      hint="Binding a NIC takes it from Linux and lets the dataplane drive it directly."
    >
      {nics.length ? (
        <ul className="nics">
          {nics.map((nic) => (
            <OneNic key={nic.address} nic={nic} />
          ))}
        </ul>
      ) : (
        <Empty title="No NICs on PCI">
          Other devices can still be linux: ports, on the Network page.
        </Empty>
      )}
    </Card>
  );
}
