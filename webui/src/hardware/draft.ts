import type { Schemas } from "../api/client";
import { type Stage, STAGES } from "../pipeline/graphs";

export type Mode = Schemas["ModePlan"]["runs_as"];
export type Setting = Schemas["ModePlan"]["mode"];

/** The cores of each stage. Outside `pipeline` mode, all stages have the same. */
export type Draft = { mode: Mode } & Record<Stage, number[]>;

export function draftOf(mode: Mode, threads: Schemas["Thread"][]): Draft {
  const coresOf = (has: (stages: string[]) => boolean) => [
    ...new Set(threads.filter(({ stages }) => has(stages)).map(({ core }) => core)),
  ];
  const serial = (stage: Stage) => coresOf((stages) => stages.includes(stage));
  // A serial thread helps with crypto unasked; only the workers are chosen.
  const crypto =
    mode === "pipeline"
      ? coresOf((stages) => stages.length === 1 && stages[0] === "crypto")
      : serial("crypto");
  return { mode, rx: serial("rx"), classify: serial("classify"), crypto, tx: serial("tx") };
}

/** After a click on a core, with a stage in hand. The last core of a stage cannot be taken away. */
export function withCore(draft: Draft, stage: Stage, core: number): Draft {
  const others = draft.crypto.filter((other) => other !== core);
  const toggled =
    others.length === draft.crypto.length || !others.length
      ? [...others, core].sort((a, b) => a - b)
      : others;
  if (draft.mode === "pipeline")
    return { ...draft, [stage]: stage === "crypto" ? toggled : [core] };
  const cores = draft.mode === "single" ? [core] : toggled;
  return { ...draft, ...Object.fromEntries(STAGES.map((each) => [each, cores])) };
}

/** Leaves the cores to the gateway's planner. */
export const plannedSettings = (mode: Setting) => ({
  mode,
  cores: null,
  workers: null,
  stage_cores: null,
});

export function pinnedSettings({ mode, rx, classify, crypto, tx }: Draft) {
  if (mode !== "pipeline") return { ...plannedSettings(mode), cores: crypto };
  const stage_cores = { rx: rx[0], classify: classify[0], tx: tx[0], crypto };
  return { ...plannedSettings(mode), stage_cores };
}

/** Of the wanted settings, those that are not so already. An empty list is one left out. */
export function differing(wanted: object, settings: Schemas["Dataplane"]) {
  const text = (value: unknown) => JSON.stringify(value ?? []);
  const now: Record<string, unknown> = settings;
  return Object.fromEntries(
    Object.entries(wanted).filter(([name, value]) => text(value) !== text(now[name])),
  );
}
