import { useForm } from "react-hook-form";
import { useLocation } from "wouter";

import { api, http, useStatus } from "../api/client";
import { useChange } from "../changes/Reviewer";
import { isIpv6 } from "../format";
import { isIn, useAddresses } from "../network/zones";
import { NewTunnelFrame } from "../tunnels/NewTunnelFrame";
import { IPSEC_STEPS } from "../tunnels/Steps";
import { firstFree } from "../tunnels/suggest";
import { Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { IpsecFields } from "./IpsecFields";
import { ipsecPage } from "./tunnel";
import { type IpsecValues, ipsecValues, newIpsecFields } from "./values";

/** A suggested subnet could carry nothing if the far side has none of its family. */
function usable(suggested: string[], remote: string[]) {
  const kept = suggested.filter((ours) => remote.some((theirs) => isIpv6(theirs) === isIpv6(ours)));
  return kept.length ? kept : suggested;
}

/** With no address to go by, it needs a name that no other gateway at the far side is likely to have. */
const suggestIdentity = () => `penstock-${crypto.getRandomValues(new Uint16Array(1))[0]}`;

function NewIpsec(props: { taken: { name: string }[]; subnets: string[]; hasAddress: boolean }) {
  const { taken, subnets, hasAddress } = props;
  const name = firstFree(
    (n) => `ipsec${n}`,
    (candidate) => taken.some((other) => other.name === candidate),
  );
  const local_id = hasAddress ? null : suggestIdentity();
  const form = useForm({ defaultValues: ipsecValues({ name, local_id, local_subnets: subnets }) });
  const [, navigate] = useLocation();
  const change = useChange();

  async function create(values: IpsecValues) {
    const body = await newIpsecFields(values);
    if (values.local_subnets === subnets.join(", ")) {
      body.local_subnets = usable(subnets, body.remote_subnets);
    }
    if (await change((params) => http.POST("/api/v1/ipsec", { params, body }))) {
      navigate(`${ipsecPage(body.name)}/far-side?guided=1`);
    }
  }

  return (
    <Card title="Both sides" hint="The far side's address and networks are enough for most.">
      <Form form={form} submit="Create and continue" needs="operator" onSubmit={create}>
        <IpsecFields />
      </Form>
    </Card>
  );
}

export default function NewIpsecPage() {
  const status = useStatus();
  const outside = useAddresses(isIn("outside"));
  const subnets = api.useQuery("get", "/api/v1/inside-subnets", {}, { gcTime: 0 });
  return (
    <NewTunnelFrame steps={IPSEC_STEPS}>
      <Loaded query={subnets}>
        {({ items }) => (
          <Loaded query={status}>
            {({ ports, tunnels, ipsec = [] }) =>
              outside && (
                <NewIpsec
                  taken={[...ports, ...tunnels, ...ipsec]}
                  subnets={items}
                  hasAddress={outside.length > 0}
                />
              )
            }
          </Loaded>
        )}
      </Loaded>
    </NewTunnelFrame>
  );
}
