import { Check, CircleAlert, CircleCheck, Copy, Info, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";

import { Button } from "./Button";

export type Tone = "good" | "warn" | "bad" | "plain";

const ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, plain: Info };

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

interface NoticeProps {
  tone?: Tone;
  actions?: ReactNode;
  /** For text that changes too often to be read out. */
  isQuiet?: boolean;
  children: ReactNode;
}

export function Notice({ tone = "plain", actions, isQuiet, children }: NoticeProps) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" && !isQuiet ? "alert" : undefined}>
      <Icon />
      <div className="grow">{children}</div>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function Empty(props: { title: string; action?: ReactNode; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{props.title}</strong>
      {props.children && <p className="muted">{props.children}</p>}
      {props.action}
    </div>
  );
}

export function Facts({ facts }: { facts: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {facts.map(([name, value]) => (
        <div
          key={name}
          className={typeof value === "string" && value.length > 24 ? "long" : undefined}
        >
          <dt>{name}</dt>
          <dd>{value ?? "–"}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Stat({
  label,
  value,
  note,
}: {
  label: string;
  value: ReactNode;
  note?: ReactNode;
}) {
  return (
    <div className="card stat">
      <span className="muted small">{label}</span>
      <strong>{value}</strong>
      <span className="muted small">{note}</span>
    </div>
  );
}

type CopyProps = { text: string; what: string; onCopied?: () => void };

function CopyButton({ text, what, onCopied }: CopyProps) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text);
    onCopied?.();
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <Button
      look="quiet"
      aria-label={`Copy ${what}`}
      icon={isCopied ? <Check /> : <Copy />}
      onClick={copy}
    />
  );
}

export function Code({ shown, ...copied }: CopyProps & { shown?: string }) {
  return (
    <div className="code">
      <pre>{shown ?? copied.text}</pre>
      <CopyButton {...copied} />
    </div>
  );
}

export function Copyable({ text, what }: { text: string; what: string }) {
  return (
    <span className="key">
      <code>{text}</code>
      <CopyButton text={text} what={what} />
    </span>
  );
}

export const PublicKey = ({ text }: { text: string }) => (
  <Copyable text={text} what="the public key" />
);
