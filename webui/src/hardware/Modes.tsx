import { useId } from "react";

import type { Setting } from "./draft";

const MODES: [Setting, string][] = [
  ["auto", "The gateway chooses the mode that suits its cores and its ports."],
  ["single", "One core does everything: for a small machine, and the lowest latency."],
  [
    "rss",
    "Each core takes a share of the flows: for many tunnels, as one core decrypts for a peer.",
  ],
  ["pipeline", "Every core encrypts and packets stay in order: for one large tunnel, or one flow."],
];

export function Modes(props: {
  value: Setting;
  refusal?: string;
  onChange: (to: Setting) => void;
}) {
  const id = useId();
  return (
    <fieldset className="modes" disabled={Boolean(props.refusal)} title={props.refusal}>
      <legend>Mode</legend>
      {MODES.map(([mode, sentence]) => (
        <label key={mode}>
          <input
            type="radio"
            name={id}
            aria-label={mode}
            aria-describedby={id + mode}
            checked={mode === props.value}
            onChange={() => props.onChange(mode)}
          />
          <b>{mode}</b>
          <span id={id + mode} className="muted small">
            {sentence}
          </span>
        </label>
      ))}
    </fieldset>
  );
}
