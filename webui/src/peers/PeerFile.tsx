import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, type Schemas } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { Button } from "../ui/Button";
import { type Changed, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { choicesOf, choiceValues, type ChoiceValues, withChoiceErrors } from "./choices";
import { FarSide } from "./FarSide";
import { FileChoices } from "./FileChoices";
import { patchPeer, type Peer, useFarSide } from "./peer";

type Props = { tunnel: string; peer: Peer };

function EditChoices(props: Props & { usual: Schemas["FarSide"]; close: () => void }) {
  const { tunnel, peer, usual, close } = props;
  const form = useForm({ defaultValues: choiceValues(usual.subnets, peer) });
  const change = useChange();

  async function save(values: ChoiceValues, changed: Changed) {
    const chosen = choicesOf(values, usual.subnets);
    const choices = changed(chosen);
    const fields = {
      file_subnets: "more_subnets" in changed(values) ? chosen.subnets : choices.subnets,
      file_other_branches: choices.other_branches,
      file_dns: choices.dns,
      file_endpoint: choices.gateway_endpoint,
    };
    if (await withChoiceErrors(change(patchPeer(tunnel, peer.name, fields)))) close();
  }

  return (
    <Form form={form} submit="Save" onSubmit={save} onCancel={close}>
      <FileChoices tunnel={tunnel} peer={peer.name} usual={usual} />
    </Form>
  );
}

function Editing(props: Props & { close: () => void }) {
  const usual = useFarSide(props.tunnel, "");
  return <Loaded query={usual}>{(found) => <EditChoices {...props} usual={found} />}</Loaded>;
}

function Exported({ tunnel, peer }: Props) {
  // It holds the preshared key, and each reading is audited: so it is neither kept nor polled.
  const query = api.useQuery(
    "post",
    "/api/v1/wireguard/{tunnel}/export",
    { params: { path: { tunnel } }, body: { name: peer.name } },
    { gcTime: 0, refetchInterval: false, refetchOnWindowFocus: false },
  );
  return (
    <Loaded query={query}>{(exported) => <FarSide tunnel={tunnel} exported={exported} />}</Loaded>
  );
}

/** A peer's file, and the choices that it is made from. */
export function PeerFile(props: Props) {
  const [isEditing, setEditing] = useState(false);
  if (isEditing) return <Editing {...props} close={() => setEditing(false)} />;
  return (
    <>
      <Exported {...props} />
      <div className="row">
        <Button onClick={() => setEditing(true)}>Change its routes, DNS or endpoint</Button>
      </div>
    </>
  );
}
