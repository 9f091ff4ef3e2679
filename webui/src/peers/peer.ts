import { api, http, type Schemas } from "../api/client";
import type { Terms } from "../changes/Reviewer";

export type Peer = Schemas["ShownPeer"];

export const ADDRESS_HINT = "Such as 10.99.0.9/24. Only that one host is routed to the peer.";

/** The name is in the query, where any text is safe. */
export const peerPage = (tunnel: string, name: string) =>
  `/tunnels/${tunnel}/peer?${new URLSearchParams({ name })}`;

export const usePeer = (tunnel: string, name: string) =>
  api.useQuery(
    "get",
    "/api/v1/wireguard/{tunnel}/peers/{name}",
    { params: { path: { tunnel, name } } },
    { refetchInterval: 1000 },
  );

/** What a peer's file says unless something else is chosen. Without a peer, it watches for a lease. */
export const useFarSide = (tunnel: string, peer: string, enabled = true) =>
  api.useQuery(
    "get",
    "/api/v1/wireguard/{tunnel}/far-side",
    { params: { path: { tunnel }, query: { peer } } },
    { gcTime: 0, refetchInterval: peer ? false : 2000, enabled },
  );

/** Typed addresses keep their host bits, which a document's allowed IPs do not. */
export const patchPeer =
  (tunnel: string, name: string, body: Record<string, unknown>) => (terms: Terms) =>
    http.PATCH("/api/v1/wireguard/{tunnel}/peers/{name}", {
      params: { ...terms, query: { ...terms.query, as_typed: true }, path: { tunnel, name } },
      body,
    });
