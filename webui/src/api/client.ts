import { QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryHooks from "openapi-react-query";

import { ApiError, Interrupted, Unreachable } from "./errors";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export const SESSION = ["session"];
const READ_PATIENCE_MS = 8000;
const CALIBRATES: keyof paths = "/api/v1/capacity";
const OF_SESSIONS: string[] = ["/api/v1/login", "/api/v1/session"] satisfies (keyof paths)[];

export const queries = new QueryClient({
  defaultOptions: {
    // The gateway may be the way to the internet, so the browser's idea of "offline" is ignored.
    queries: { retry: false, networkMode: "always", refetchInterval: 5000 },
    mutations: { networkMode: "always" },
  },
});

/** One that has ended is remembered, so that its page can wait for the same user to return. */
export type KnownSession = Schemas["Session"] & { hasEnded?: boolean };

export const currentSession = () => queries.getQueryData<Partial<KnownSession>>(SESSION);

/** Whether a refusal was for want of the session that the request was sent in. */
async function hasLost(sentIn: Partial<KnownSession>, status: number): Promise<boolean> {
  if (!sentIn.name || ![401, 403].includes(status)) return false;
  const isReplaced = () => currentSession()?.csrf_token !== sentIn.csrf_token;
  if (!isReplaced() && !currentSession()?.hasEnded) {
    if (status === 401) queries.setQueryData(SESSION, { ...sentIn, hasEnded: true });
    // The role may have changed, or another tab may have logged in.
    await queries.invalidateQueries({ queryKey: SESSION });
  }
  return status === 401 || isReplaced();
}

function returnOf(user?: string) {
  return new Promise<void>((resolve) => {
    const stop = queries.getQueryCache().subscribe(look);
    function look() {
      const session = currentSession();
      if (session?.name !== user || session?.hasEnded) return;
      stop();
      resolve();
    }
    look();
  });
}

async function send(request: Request): Promise<Response> {
  const session = currentSession() ?? {};
  const path = new URL(request.url).pathname;
  const isRead = request.method === "GET";
  request.headers.set("X-CSRF-Token", session.csrf_token ?? "");
  const signal = isRead && path !== CALIBRATES ? AbortSignal.timeout(READ_PATIENCE_MS) : undefined;
  const response = await fetch(request, { signal }).catch(() => {
    throw new Unreachable();
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => {
    throw new Unreachable();
  });
  if (OF_SESSIONS.includes(path) || !(await hasLost(session, response.status))) {
    throw new ApiError(problem, response.headers);
  }
  if (!isRead) throw new Interrupted();
  // A read waits, as its failure would take the page down, and the open form with it.
  await returnOf(session.name);
  return send(request);
}

/** Every failure is thrown, as one of the errors in errors.ts. */
export const http = createFetchClient<paths>({ fetch: send });

export const api = createQueryHooks(http);

/** The body of a reply, which is there because a failure would have been thrown. */
export async function dataOf<Data>(reply: Promise<{ data?: Data }>): Promise<Data> {
  return (await reply).data as Data;
}

/** Sends a file as it is. `fetch` could not tell what share of it has gone. */
export function upload(path: keyof paths, file: File, onProgress: (share: number) => void) {
  return new Promise<void>((resolve, reject) => {
    const session = currentSession() ?? {};
    const request = new XMLHttpRequest();
    request.open("PUT", path);
    request.responseType = "json";
    request.setRequestHeader("X-CSRF-Token", session.csrf_token ?? "");
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    request.onloadend = async () => {
      if (request.status === 200) resolve();
      else if (await hasLost(session, request.status)) reject(new Interrupted());
      else if (request.response) reject(new ApiError(request.response, new Headers()));
      else reject(new Unreachable());
    };
    request.send(file);
  });
}

export const useAppliance = () =>
  api.useQuery("get", "/api/v1/appliance", {}, { refetchInterval: 2000 });
export const useStatus = () => api.useQuery("get", "/api/v1/status", {}, { refetchInterval: 2000 });
export const usePorts = () => api.useQuery("get", "/api/v1/ports");
export const useBonds = () => api.useQuery("get", "/api/v1/bonds");
export const useTunnels = () => api.useQuery("get", "/api/v1/wireguard");
export const useTunnel = (tunnel: string) =>
  api.useQuery("get", "/api/v1/wireguard/{tunnel}", { params: { path: { tunnel } } });
