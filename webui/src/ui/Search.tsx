import { keepPreviousData } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { count } from "../format";
import { PageButtons, useParam } from "./Pager";

const PAGE_SIZE = 50;
const TYPING_MS = 150;

export function useSettled(value: string): string {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** The gateway searches and pages, so the browser holds fifty items however many there are. */
export function useSearchedList(label: string, placeholder: string) {
  const [search, setSearch] = useParam("search");
  const [typed, setTyped] = useState(search);
  const [from, setFrom] = useParam("from");
  const offset = Number(from) || 0;
  const query = { search: useSettled(search.trim()), cursor: `${offset}:`, limit: PAGE_SIZE };
  const options = { placeholderData: keepPreviousData, refetchInterval: 3000 };

  const searchBox = (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder}
      maxLength={200}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        setSearch(target.value, "from");
      }}
    />
  );

  const pager = (total: number) =>
    (total > PAGE_SIZE || offset > 0) && (
      <PageButtons
        turns={[
          {
            label: "Previous",
            blocked: !offset && "This is the first page.",
            turn: () => setFrom(String(Math.max(Math.min(offset, total) - PAGE_SIZE, 0))),
          },
          {
            label: "Next",
            blocked: offset + PAGE_SIZE >= total && "This is the last page.",
            turn: () => setFrom(String(offset + PAGE_SIZE)),
          },
        ]}
      >
        <span className="muted grow">
          {count(Math.min(offset + 1, total))} to {count(Math.min(offset + PAGE_SIZE, total))} of{" "}
          {count(total)}
        </span>
      </PageButtons>
    );

  return { query, options, searchBox, pager };
}
