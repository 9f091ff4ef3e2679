import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { usePorts } from "../api/client";
import { isIn } from "../network/zones";
import { Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Page } from "../ui/Page";
import { Steps } from "./Steps";

const PROTOCOLS = [
  ["/new-tunnel", "WireGuard", "To Linux, routers and phones. Any number of peers."],
  ["/new-tunnel/ipsec", "IPsec", "IKEv2, to one cloud gateway or firewall."],
] as const;

/** The choice of protocol, above the first step of either. */
export function NewTunnelFrame({ steps, children }: { steps: string[]; children: ReactNode }) {
  const [path] = useLocation();
  const isReachable = usePorts().data?.some(
    (port) => isIn("outside")(port) && (port.addresses?.length || port.dhcp),
  );
  return (
    <Page title="New tunnel" trail={[["Tunnels", "/tunnels"]]}>
      <div className="stack narrow">
        <nav className="pair protocols" aria-label="Protocol">
          {PROTOCOLS.map(([href, name, use]) => (
            <Link key={href} href={href} replace aria-current={href === path ? "page" : undefined}>
              <b>{name}</b> <span className="muted small">{use}</span>
            </Link>
          ))}
        </nav>
        <Steps steps={steps} at={0} />
        {isReachable === false && (
          <Notice
            tone="warn"
            actions={
              <>
                <Button to="/network">Add a port</Button>
                <Button to="/one-arm">Use one arm</Button>
              </>
            }
          >
            No outside port has an address yet, so the far side could not reach this tunnel.
          </Notice>
        )}
        {children}
      </div>
    </Page>
  );
}
