import { isIpv6, shortList } from "../format";
import { isIn, isOneArm, useAddresses, useHasOneArm } from "../network/zones";
import { Code } from "../ui/Bits";
import { Card } from "../ui/Page";

interface Props {
  /** The far side's. */
  networks?: string[];
  /** What the far side sends to this gateway, such as `UDP port 51820`. */
  inbound: string;
}

/** What the site's own router must do for a tunnel; with one arm, its firewall too. */
export function SiteTasks({ networks = [], inbound }: Props) {
  const hasOneArm = useHasOneArm();
  const inside = useAddresses(isIn("inside"));
  const arm = useAddresses(isOneArm);
  const commands = networks.flatMap((network) => {
    const via = inside?.find((address) => isIpv6(address) === isIpv6(network));
    return via ? [`ip route add ${network} via ${via}`] : [];
  });
  const routes = commands.length > 0 && <Code text={commands.join("\n")} what="the routes" />;

  if (!hasOneArm) {
    return (
      routes && (
        <Card
          title="On your network's router"
          hint="Unless this gateway is your hosts' default route, send it the far side's traffic."
        >
          {routes}
        </Card>
      )
    );
  }
  const gateway = arm?.length ? <code>{shortList(arm)}</code> : "the address that DHCP gives it";
  return (
    <Card
      title="On your router and firewall"
      hint="With one arm, the gateway sees only the packets that they send to it."
    >
      <ol className="tasks">
        <li>
          <p>
            <b>Route</b> the far side's networks to this gateway, at {gateway}. In a cloud, do so in
            the subnet's route table. Keep that address fixed.
            {networks.some((network) => network.endsWith("/0")) &&
              " Exempt the gateway's own packets from the default route, or they would loop."}
          </p>
          {routes}
        </li>
        <li>
          <b>Forward</b> {inbound} from your public address to the gateway, and let its own UDP out.
        </li>
        <li>
          <b>Allow one-way flows</b> to the far side's networks, if the router is a stateful
          firewall. The gateway reaches hosts on its own subnet directly, so the firewall sees only
          their half.
        </li>
        <li>
          <b>In a cloud,</b> turn off the source/destination check of the gateway's NIC (AWS), or
          turn on IP forwarding (Azure, Google Cloud). Its security group must admit those ports and
          your own networks.
        </li>
      </ol>
    </Card>
  );
}
