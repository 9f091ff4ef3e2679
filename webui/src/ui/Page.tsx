import { type ReactNode, useEffect, useId, useState } from "react";
import { Link } from "wouter";

import { isNotFound } from "../api/errors";
import { Empty } from "./Bits";

type Query = { data?: unknown; error: unknown; errorUpdateCount: number };

interface PageProps {
  title: string;
  lead?: ReactNode;
  /** The way up: each a label and a path. */
  trail?: [string, string][];
  actions?: ReactNode;
  /** What the page is about. Actions wait until it is read, and go with the rest if it is gone. */
  about?: { kind: string; query: Query };
  children: ReactNode;
}

/** A query with no data forgets its error each time that it asks again. */
function useIsMissing(query?: Query) {
  const [wasMissing, setMissing] = useState(false);
  const isAskingAgain = query?.errorUpdateCount && !query.error && query.data === undefined;
  const isMissing = isAskingAgain ? wasMissing : isNotFound(query?.error);
  if (isMissing !== wasMissing) setMissing(isMissing);
  return isMissing;
}

export function Page({ about, ...page }: PageProps) {
  if (useIsMissing(about?.query) && about) return <Missing kind={about.kind} trail={page.trail} />;
  const isKnown = !about || about.query.data !== undefined;
  return <Frame {...page} actions={isKnown && page.actions} />;
}

/** In place of the page of something that does not exist. */
export function Missing({ kind, trail }: { kind: string; trail?: PageProps["trail"] }) {
  const [label, path] = trail?.[0] ?? ["Overview", "/"];
  return (
    <Frame title="Not found" trail={trail}>
      <Empty title={`There is no such ${kind}`} action={<Link href={path}>Go to {label}</Link>}>
        It may have been removed or renamed, or the address may be mistyped.
      </Empty>
    </Frame>
  );
}

function Frame({ title, lead, trail, actions, children }: Omit<PageProps, "about">) {
  useEffect(() => {
    document.title = `${title} · Penstock`;
  }, [title]);

  return (
    <>
      <header className="page-head">
        <div>
          {trail && (
            <nav className="trail" aria-label="Breadcrumb">
              {trail.map(([label, path]) => (
                <Link key={path} href={path}>
                  {label}
                </Link>
              ))}
            </nav>
          )}
          <h1>{title}</h1>
          {lead && <div className="muted">{lead}</div>}
        </div>
        <div className="row">{actions}</div>
      </header>
      <div className="stack">{children}</div>
    </>
  );
}

interface CardProps {
  title: string;
  hint?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Card({ title, hint, actions, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <div>
          <h2 id={id}>{title}</h2>
          {hint && <p className="muted small">{hint}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Tabs({
  label,
  tabs,
  path,
}: {
  label: string;
  tabs: [string, string][];
  path: string;
}) {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(([text, href]) => (
        <Link key={href} href={href} aria-current={href === path ? "page" : undefined}>
          {text}
        </Link>
      ))}
    </nav>
  );
}
