import type { Schemas } from "../api/client";
import { count, words } from "../format";
import { CertificateChanges } from "../system/CertificateFacts";
import { Badge } from "../ui/Bits";

const TONES = { add: "good", change: "warn", remove: "bad", reorder: "plain" } as const;
const MOST_SHOWN = 200;

function shown(value: unknown): string {
  if (typeof value === "string") {
    return value.startsWith("secret:") ? "(secret)" : value;
  }
  return Array.isArray(value) ? value.join(", ") || "none" : JSON.stringify(value);
}

const Name = ({ name }: { name: string | null }) => (
  <b>
    <bdi>{name}</bdi>
  </b>
);

export function Difference({ difference }: { difference: Schemas["Difference"] }) {
  const changes = difference.changes.slice(0, MOST_SHOWN);
  const more = difference.change_count - changes.length;
  if (!changes.length) return <p className="muted">Nothing in the configuration differs.</p>;
  return (
    <ul className="difference">
      {changes.map((change, index) => (
        <li key={index}>
          <div className="row">
            <Badge tone={TONES[change.action]}>
              {change.renamed_from ? "Rename" : words(change.action)}
            </Badge>
            <span>
              {change.kind === "ipsec" ? "IPsec tunnel" : change.kind}{" "}
              {change.renamed_from && (
                <>
                  <Name name={change.renamed_from} /> to{" "}
                </>
              )}
              <Name name={change.name} />
              {change.tunnel && <span className="muted"> in {change.tunnel}</span>}
            </span>
          </div>
          <CertificateChanges changes={change.certificates} />
          <dl>
            {change.fields
              .filter(({ field }) => field !== "name")
              .filter(({ field }) => !change.certificates.some((each) => each.field === field))
              .map(({ field, label, before, after }) => (
                <div key={field}>
                  <dt title={field}>{label}</dt>
                  <dd>
                    {before !== null && <del>{shown(before)}</del>}{" "}
                    {after !== null && <ins>{shown(after)}</ins>}
                  </dd>
                </div>
              ))}
          </dl>
        </li>
      ))}
      {more > 0 && <li className="muted">And {count(more)} more.</li>}
    </ul>
  );
}
