import "./system.css";

import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { moment } from "../format";
import { Facts } from "../ui/Bits";

type Details = Schemas["CertificateDetails"];
type Fact = [string, ReactNode];

const TITLES: Record<string, string> = { remote_ca: "far side's CA" };

export function CertificateFacts({ details, more = [] }: { details: Details; more?: Fact[] }) {
  return (
    <div className="certificate">
      <Facts
        facts={[
          ["Names", details.names.join(", ") || "None"],
          ["Subject", details.subject || null],
          ["Issuer", details.issuer],
          ["Valid from", moment(details.not_before)],
          ["Expires", moment(details.expires)],
          ...more,
        ]}
      />
    </div>
  );
}

function Side({ title, found, isChain }: { title: string; found: Details[]; isChain: boolean }) {
  const issuers = isChain ? found.slice(1).map(({ subject }) => subject) : [];
  return (isChain ? found.slice(0, 1) : found).map((details) => (
    <div key={details.sha256} className="certificate-side" role="group" aria-label={title}>
      <b>{title}</b>
      <CertificateFacts
        details={details}
        more={issuers.length ? [["Chain", issuers.join(" ← ")]] : []}
      />
    </div>
  ));
}

/** In a difference, in place of the fields that hold PEM. */
export function CertificateChanges({ changes }: { changes: Schemas["CertificateChange"][] }) {
  return changes.map(({ field, before, after }) => {
    const [noun, isChain] = [TITLES[field] ?? field, field === "certificate"];
    return (
      <div key={field}>
        <Side title={`New ${noun}`} found={after} isChain={isChain} />
        <Side
          title={`${after.length ? "Replaced" : "Removed"} ${noun}`}
          found={before}
          isChain={isChain}
        />
      </div>
    );
  });
}
