import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { useFormContext, useWatch } from "react-hook-form";

import { api } from "../api/client";
import { count, plural, splitList } from "../format";
import { Tick } from "../ui/Form";
import { useSettled } from "../ui/Search";
import type { ChoiceValues } from "./choices";

const MOST_LISTED = 8;

function useBranches(tunnel: string, peer: string, search: string) {
  return api.useQuery(
    "get",
    "/api/v1/wireguard/{tunnel}/branches",
    { params: { path: { tunnel }, query: { peer, search, limit: MOST_LISTED } } },
    { placeholderData: keepPreviousData, refetchInterval: false, gcTime: 0 },
  ).data;
}

/** On a hub: all the other branches' networks, or some, which go into the box for further ones. */
export function OtherBranches({ tunnel, peer }: { tunnel: string; peer: string }) {
  const { setValue } = useFormContext<ChoiceValues>();
  const [takesAll, typed] = useWatch<ChoiceValues, ["other_branches", "more_subnets"]>({
    name: ["other_branches", "more_subnets"],
  });
  const [search, setSearch] = useState("");
  const total = useBranches(tunnel, peer, "")?.total ?? 0;
  const found = useBranches(tunnel, peer, useSettled(search));
  if (!total && !takesAll) return null;

  const chosen = splitList(typed);
  function toggle(network: string) {
    const others = chosen.filter((each) => each !== network);
    const next = chosen.includes(network) ? others : [...others, network];
    setValue("more_subnets", next.join(", "), { shouldDirty: true });
  }
  return (
    <fieldset>
      <legend>Other branches that it is given routes to</legend>
      <Tick name="other_branches" label={`All of them (now ${plural(total, "network")})`} />
      {!takesAll && total > MOST_LISTED && (
        <input
          type="search"
          aria-label="Search the branches"
          placeholder="A branch's name or network"
          maxLength={200}
          value={search}
          onChange={({ target }) => setSearch(target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
      )}
      {!takesAll &&
        found?.items.map((item) => (
          <label key={`${item.tunnel} ${item.network}`} className="tick">
            <input
              type="checkbox"
              checked={chosen.includes(item.network)}
              onChange={() => toggle(item.network)}
            />
            <span>
              <code>{item.network}</code> <bdi className="muted">{item.peer ?? item.tunnel}</bdi>
            </span>
          </label>
        ))}
      <p className="muted small">
        {!takesAll && found?.total === 0 && "No branch matches. "}
        {!takesAll &&
          found &&
          found.total > found.items.length &&
          `These are the first ${found.items.length} of ${count(found.total)}: search for others. `}
        For the replies, those branches need a route to this one too.
      </p>
    </fieldset>
  );
}
