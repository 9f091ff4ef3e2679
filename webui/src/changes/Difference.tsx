import type { Schemas } from "../api/client";
import { count, words } from "../format";
import { CertificateChanges } from "../system/CertificateFacts";
import { Badge } from "../ui/Bits";

const TONES = { add: "good", change: "warn", remove: "bad", reorder: "plain" } as const;
const MOST_SHOWN = 200;

/** A kind is a noun as it stands, so one that a later release adds needs nothing here. */
const nounFor = (kind: string) => (kind === "ipsec" ? "IPsec tunnel" : kind.replaceAll("_", " "));

function shown(value: unknown): string {
  if (typeof value === "string") {
    return value.startsWith("secret:") ? "(secret)" : value;
  }
  if (Array.isArray(value)) return value.map(shown).join(", ") || "none";
  if (typeof value !== "object" || !value) return String(value);
  const fields = Object.entries(value).map(([name, field]) => `${name}: ${shown(field)}`);
  return `{${fields.join(", ")}}`;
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
              {nounFor(change.kind)}{" "}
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
