import { api } from "../api/client";
import { type Role, useRefusal } from "../api/session";

export const useRevision = (number: number, enabled = true) =>
  api.useQuery(
    "get",
    "/api/v1/revisions/{number}",
    { params: { path: { number } } },
    { refetchInterval: false, enabled },
  );

/** The role that may go back to a revision. Keeping or undoing a trial takes the same. */
export function useRollbackRole(number: number): Role {
  const isAdmin = !useRefusal("admin");
  return useRevision(number, !isAdmin).data?.rollback_needs ?? "operator";
}
