import { useForm } from "react-hook-form";
import { useLocation } from "wouter";

import { useChange } from "../changes/Reviewer";
import { type Changed, Form } from "../ui/Form";
import { Opener } from "../ui/Opener";
import { IpsecFields } from "./IpsecFields";
import { ipsecPage, type IpsecTunnel, patchIpsec } from "./tunnel";
import { editedIpsecFields, type IpsecValues, ipsecValues } from "./values";

function EditForm({ tunnel, close }: { tunnel: IpsecTunnel; close: () => void }) {
  const form = useForm({ defaultValues: ipsecValues(tunnel) });
  const [path, navigate] = useLocation();
  const change = useChange();

  async function save(values: IpsecValues, changed: Changed) {
    const fields = await editedIpsecFields(changed, values);
    if (!(await change(patchIpsec(tunnel.name, fields)))) return;
    close();
    const renamed = path.replace(ipsecPage(tunnel.name), ipsecPage(values.name));
    navigate(renamed + location.search, { replace: true });
  }

  return (
    <Form form={form} submit="Save" onSubmit={save} onCancel={close}>
      <IpsecFields saved={tunnel} />
    </Form>
  );
}

export function EditIpsec({ tunnel }: { tunnel: IpsecTunnel }) {
  return (
    <Opener label="Edit" title={`Edit ${tunnel.name}`} needs="operator">
      {(close) => <EditForm tunnel={tunnel} close={close} />}
    </Opener>
  );
}
