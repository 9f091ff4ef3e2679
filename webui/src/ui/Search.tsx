import { keepPreviousData } from "@tanstack/react-query";
import { useEffect, useId, useState } from "react";

import { count } from "../format";
import { PageButtons, useParam } from "./Pager";

const PAGE_SIZE = 50;
const FEW = 10;
const TYPING_MS = 150;

export function useSettled(value: string): string {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** The gateway searches and pages, so the browser holds fifty items however many there are.
 * Each list of a page that has several needs a `name`, to keep its place apart in the address. */
export function useSearchedList(label: string, placeholder: string, name?: string) {
  const fromParam = name ? `${name}-from` : "from";
  const [search, setSearch] = useParam(name ?? "search");
  const [typed, setTyped] = useState(search);
  const [from, setFrom] = useParam(fromParam);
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
        setSearch(target.value, fromParam);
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

  return { query, options, offset, searchBox, pager };
}

/** The same for a list that the gateway gives whole. `matches` gets the search in small letters. */
export function useHeldList<Row>(
  all: Row[],
  matches: (row: Row, search: string) => boolean,
  naming: Parameters<typeof useSearchedList>,
) {
  const { query, offset, searchBox, pager } = useSearchedList(...naming);
  const search = query.search.toLowerCase();
  const found = search ? all.filter((row) => matches(row, search)) : all;
  return {
    rows: found.slice(offset, offset + PAGE_SIZE),
    searchBox: Boolean(all.length > FEW || search) && searchBox,
    pager: pager(found.length),
  };
}

/** A form's choices, with a search above them if they are many. What is chosen always stays. */
export function useNarrowed(
  label: string,
  options: (readonly [value: string, text: string])[],
  chosen: string[],
) {
  const [typed, setTyped] = useState("");
  const id = useId();
  if (options.length <= FEW) return { options, searchBox: null };
  const search = typed.trim().toLowerCase();
  const found = options.filter(([, text]) => text.toLowerCase().includes(search));
  const first = new Set(found.slice(0, PAGE_SIZE));
  const searchBox = (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input
        type="search"
        id={id}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
      />
      <span className="muted small" aria-live="polite">
        {!found.length && "None matches."}
        {found.length > first.size &&
          `The first ${first.size} of ${count(found.length)} are listed.`}
      </span>
    </div>
  );
  return {
    options: options.filter((each) => first.has(each) || chosen.includes(each[0])),
    searchBox,
  };
}
