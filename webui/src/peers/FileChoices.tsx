import type { Schemas } from "../api/client";
import { Box, Tick } from "../ui/Form";
import { OtherBranches } from "./OtherBranches";

interface Props {
  tunnel: string;
  /** Empty for a new one. */
  peer: string;
  usual: Schemas["FarSide"];
}

function endpointHint({ endpoint, is_leased }: Schemas["FarSide"]) {
  if (!endpoint) {
    return "No outside port has an address yet. Give a host name and port, or leave it empty and add the address to the file later.";
  }
  return is_leased
    ? "Left empty, it is the address from DHCP. If that can change, give a host name and port."
    : "Leave it empty, unless this peer reaches it by another address.";
}

/** The boxes for `choiceValues`. */
export function FileChoices({ tunnel, peer, usual }: Props) {
  return (
    <>
      {usual.subnets.length > 0 && (
        <fieldset className="scrolls">
          <legend>Networks here that it is given routes to</legend>
          {usual.subnets.map((subnet) => (
            <Tick key={subnet} name="subnets" value={subnet} label={<code>{subnet}</code>} />
          ))}
        </fieldset>
      )}
      <OtherBranches tunnel={tunnel} peer={peer} />
      <Box
        name="more_subnets"
        label="Further networks that it is given routes to"
        hint={
          usual.subnets.length
            ? "Such as those behind your router, or one prefix that covers all branches."
            : "No inside port has a fixed address, so give your own networks here."
        }
      />
      <Box name="dns" label="Its DNS servers" hint="Their addresses, and any search domains." />
      <Box
        name="gateway_endpoint"
        label="Where it reaches this gateway"
        placeholder={usual.endpoint ?? "vpn.example.net:51820"}
        hint={endpointHint(usual)}
      />
    </>
  );
}
