import { lazy, Suspense, useEffect, useState } from "react";
import { Route, Switch, useLocation } from "wouter";

import { useSession } from "../api/session";
import { Reviewer } from "../changes/Reviewer";
import { Loaded, Loading } from "../ui/Loaded";
import { Missing } from "../ui/Page";
import { Toasts } from "../ui/Toasts";
import { Banners } from "./Banners";
import { Entrance } from "./Entrance";
import { Failsafe } from "./Failsafe";
import { SessionEnded } from "./SessionEnded";
import { Sidebar } from "./Sidebar";

const PAGES = Object.entries({
  "/": lazy(() => import("../overview/OverviewPage")),
  "/pipeline": lazy(() => import("../pipeline/PipelinePage")),
  "/tunnels": lazy(() => import("../tunnels/TunnelsPage")),
  "/new-tunnel": lazy(() => import("../tunnels/NewTunnelPage")),
  "/new-tunnel/ipsec": lazy(() => import("../ipsec/NewIpsecPage")),
  "/import": lazy(() => import("../tunnels/ImportPage")),
  "/tunnels/:tunnel": lazy(() => import("../tunnels/TunnelPage")),
  "/tunnels/:tunnel/new-peer": lazy(() => import("../peers/NewPeerPage")),
  "/tunnels/:tunnel/peer": lazy(() => import("../peers/PeerPage")),
  "/ipsec/:name": lazy(() => import("../ipsec/IpsecPage")),
  "/ipsec/:name/far-side": lazy(() => import("../ipsec/FarSidePage")),
  "/network": lazy(() => import("../network/NetworkPage")),
  "/one-arm": lazy(() => import("../network/OneArmPage")),
  "/hardware": lazy(() => import("../hardware/HardwarePage")),
  "/changes": lazy(() => import("../changes/HistoryPage")),
  "/changes/:number": lazy(() => import("../changes/RevisionPage")),
  "/diagnostics": lazy(() => import("../diagnostics/DiagnosticsPage")),
  "/drops": lazy(() => import("../drops/DropsPage")),
  "/system/:tab?": lazy(() => import("../system/SystemPage")),
});

function Console({ user }: { user: string }) {
  const [path] = useLocation();
  return (
    <Reviewer>
      <div className="shell">
        <a className="skip" href="#main">
          Skip to the page
        </a>
        <Sidebar user={user} />
        <main id="main" tabIndex={-1}>
          <Banners />
          <Failsafe key={path}>
            <Suspense fallback={<Loading />}>
              <Switch>
                {PAGES.map(([pattern, Shown]) => (
                  <Route key={pattern} path={pattern}>
                    <Shown />
                  </Route>
                ))}
                <Missing kind="page" />
              </Switch>
            </Suspense>
          </Failsafe>
        </main>
      </div>
    </Reviewer>
  );
}

export function App() {
  const session = useSession();
  const who = session.data;
  const user = who && "name" in who ? who.name : undefined;
  const [owner, setOwner] = useState(user);
  if (user && !owner) setOwner(user);
  // Only loading it anew rids the page of all that its first user has read and typed.
  const isAnothers = owner !== undefined && user !== owner;
  useEffect(() => {
    if (isAnothers) location.replace("/");
  }, [isAnothers]);
  if (isAnothers) return null;

  return (
    <Toasts>
      {!who ? (
        <main className="entrance">
          <Loaded query={session}>{() => null}</Loaded>
        </main>
      ) : "name" in who ? (
        <>
          <Console user={who.name} />
          {who.hasEnded && <SessionEnded user={who.name} />}
        </>
      ) : (
        <Entrance isFirst={who.needsSetup} />
      )}
    </Toasts>
  );
}
