import { Radio, RadioGroup } from "@headlessui/react";
import { Sparkles } from "lucide-react";
import { useState } from "react";

import { dataOf, http, type Schemas, useStatus } from "../api/client";
import { useRefusal } from "../api/session";
import { useChange } from "../changes/Reviewer";
import { type Stage, STAGES } from "../pipeline/graphs";
import { Button } from "../ui/Button";
import { Card } from "../ui/Page";
import {
  differing,
  type Draft,
  draftOf,
  type Mode,
  pinnedSettings,
  plannedSettings,
  type Setting,
  withCore,
} from "./draft";
import { Modes } from "./Modes";
import { Sockets } from "./Sockets";

/** A mode whose cores the gateway plans, or one with cores that were clicked. */
type Edits = { mode: Setting; pinned?: Draft };

export function useChangeDataplane() {
  const change = useChange();
  return (body: Record<string, unknown>) =>
    change((params) => http.PATCH("/api/v1/dataplane", { params, body }));
}

function StageInHand({ value, onChange }: { value: Stage; onChange: (stage: Stage) => void }) {
  return (
    <div className="row">
      <span className="muted small">A click places</span>
      <RadioGroup className="choice" aria-label="A click places" value={value} onChange={onChange}>
        {STAGES.map((stage) => (
          <Radio key={stage} value={stage}>
            {stage}
          </Radio>
        ))}
      </RadioGroup>
    </div>
  );
}

interface Props {
  machine: Schemas["Inventory"];
  settings: Schemas["Dataplane"];
  plans: Schemas["ModePlan"][];
}

export function CoreMap({ machine, settings, plans }: Props) {
  const status = useStatus().data;
  const [edits, setEdits] = useState<Edits>();
  const [stage, setStage] = useState<Stage>("crypto");
  const refusal = useRefusal("admin");
  const apply = useChangeDataplane();
  const isPlanned = (mode: Setting) =>
    !Object.keys(differing(plannedSettings(mode), settings)).length;
  const mode = edits?.mode ?? settings.mode ?? "auto";
  const plan = edits && plans.find((each) => each.mode === mode);
  const draft =
    edits?.pinned ??
    (plan
      ? draftOf(plan.runs_as, plan.threads)
      : draftOf((status?.mode ?? machine.plan.mode) as Mode, status?.threads ?? []));

  async function send(wanted: object) {
    // Read now, so that cores which somebody has pinned meanwhile are cleared too.
    const now = await dataOf(http.GET("/api/v1/dataplane"));
    if (await apply(differing(wanted, now))) setEdits(undefined);
  }

  function caption() {
    if (edits?.pinned) return "Not applied yet: cores chosen by hand.";
    if (plan) return `Not applied yet: the gateway plans ${plan.summary}.`;
    const origin = isPlanned(mode) ? "as the gateway planned it" : "as the settings ask";
    return status?.placement ? `Running ${status.placement}, ${origin}.` : "Nothing is running.";
  }

  return (
    <Card
      title="Cores"
      hint={`The automatic plan is ${machine.plan.summary}.`}
      actions={
        <Button
          icon={<Sparkles />}
          needs="admin"
          blocked={isPlanned("auto") && "It is in use."}
          onClick={() => send(plannedSettings("auto"))}
        >
          Use the automatic plan
        </Button>
      }
    >
      <Modes
        value={mode}
        refusal={refusal}
        onChange={(to) => setEdits(isPlanned(to) ? undefined : { mode: to })}
      />
      <div className="row">
        <p role="status">{caption()}</p>
        {(edits ? edits.pinned : !isPlanned(mode)) && (
          <Button needs="admin" onClick={() => setEdits(isPlanned(mode) ? undefined : { mode })}>
            Plan this mode's cores
          </Button>
        )}
      </div>
      {!refusal && draft.mode === "pipeline" && <StageInHand value={stage} onChange={setStage} />}
      <Sockets
        machine={machine}
        draft={draft}
        refusal={refusal}
        onClick={(core) => setEdits({ mode: draft.mode, pinned: withCore(draft, stage, core) })}
      />
      {edits && (
        <div className="row">
          <Button
            look="primary"
            needs="admin"
            onClick={() =>
              send(edits.pinned ? pinnedSettings(edits.pinned) : plannedSettings(mode))
            }
          >
            Review
          </Button>
          <Button onClick={() => setEdits(undefined)}>Discard</Button>
        </div>
      )}
    </Card>
  );
}
