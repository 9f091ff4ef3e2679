import { useQuery } from "@tanstack/react-query";

import {
  currentSession,
  dataOf,
  http,
  type KnownSession,
  queries,
  type Schemas,
  SESSION,
} from "./client";
import { ApiError } from "./errors";

export type Session = Schemas["Session"];
export type Role = Session["role"];
type Nobody = { needsSetup: boolean };

const ROLES: Role[] = ["viewer", "operator", "admin"];

async function readSession(): Promise<KnownSession | Nobody> {
  try {
    return await dataOf(http.GET("/api/v1/session"));
  } catch (error) {
    if (!(error instanceof ApiError) || error.problem.status !== 401) throw error;
    const needsSetup = error.headers.has("Penstock-Setup");
    const last = currentSession();
    return last?.name && !needsSetup ? { ...(last as Session), hasEnded: true } : { needsSetup };
  }
}

export const useSession = () =>
  useQuery({
    queryKey: SESSION,
    queryFn: readSession,
    refetchInterval: (query) => (query.state.error ? 2000 : 30_000),
  });

export function beginSession(session: Session) {
  void queries.cancelQueries({ queryKey: SESSION }); // its answer would be about the last one
  queries.setQueryData(SESSION, session);
}

export async function logOut() {
  await http.DELETE("/api/v1/session").catch((error) => {
    if (!(error instanceof ApiError && error.problem.status === 401)) throw error;
  });
  window.location.assign("/"); // which also forgets all that was read
}

/** Why the user may not do what takes this role; undefined if they may. */
export function useRefusal(needed?: Role): string | undefined {
  const { data } = useSession();
  const role = data && "role" in data ? data.role : "viewer";
  if (!needed || ROLES.indexOf(role) >= ROLES.indexOf(needed)) return undefined;
  return `This takes the role ${needed}, and yours is ${role}.`;
}
