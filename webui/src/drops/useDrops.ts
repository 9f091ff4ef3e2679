import { api, type Schemas } from "../api/client";

export type Report = Schemas["DropReport"];

export const dropsPage = (reason: string) => `/drops?${new URLSearchParams({ reason })}`;

export const useDrops = () => api.useQuery("get", "/api/v1/drops", {}, { refetchInterval: 2000 });

/** They never change, so they are asked for only until they have come. */
export function useExplanations(): Map<string, string> {
  const { data } = api.useQuery(
    "get",
    "/api/v1/drops",
    {},
    { refetchInterval: (query) => (query.state.data ? false : 5000) },
  );
  return new Map(data?.items.map(({ name, explanation }) => [name, explanation]));
}
