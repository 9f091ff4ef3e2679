import type { Schemas } from "../api/client";
import { duration, list } from "../format";
import { Badge, Facts } from "../ui/Bits";
import { Card } from "../ui/Page";

type Child = Schemas["ChildSa"];

function Encryption({ offloaded_to: port, in_software_because: why }: Child) {
  return (
    <div className="row">
      {port ? (
        <Badge tone="good">{`${why ? "Partly offloaded" : "Offloaded"} to ${port}`}</Badge>
      ) : (
        <Badge>In software</Badge>
      )}
      <span className="muted small">{why?.replace("ipsec_offload", "IPsec offload")}</span>
    </div>
  );
}

export function ChildSas({ sas }: { sas: Child[] }) {
  return (
    <Card
      title="Child SAs"
      hint="Each is a pair of ESP keys, for the traffic selectors that it names."
    >
      {!sas.length && <p className="empty muted">None has been negotiated.</p>}
      {sas.map((sa) => (
        <div key={sa.spi_in} className="inset">
          <h3>
            {list(sa.local_subnets)} <span className="muted">to</span> {list(sa.remote_subnets)}
          </h3>
          <Facts
            facts={[
              ["Cipher", sa.cipher],
              ["PFS group", sa.pfs_group],
              ["Sequence numbers", sa.extended_sequence_numbers ? "64 bits (ESN)" : "32 bits"],
              ["SPI in", <code>{sa.spi_in}</code>],
              ["SPI out", <code>{sa.spi_out}</code>],
              ["Age", duration(sa.age_seconds)],
              ["Rekey in", sa.rekey_in_seconds === null ? null : duration(sa.rekey_in_seconds)],
            ]}
          />
          <Encryption {...sa} />
        </div>
      ))}
    </Card>
  );
}
