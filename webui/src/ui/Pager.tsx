import { type ReactNode, useRef } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

import { Button } from "./Button";

const MARGIN_PX = 16;

/** One value of the page's query, so that a view can be bookmarked and gone back to. */
export function useParam(name: string): [string, (value: string, forget?: string) => void] {
  // The router's own hook decodes the query twice, which would spoil a name such as `%41`.
  const params = new URLSearchParams(useSearch());
  function set(value: string, forget?: string) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    if (forget) next.delete(forget);
    navigate(`?${next}`, { replace: true });
  }
  return [params.get(name) ?? "", set];
}

interface Turn {
  label: string;
  blocked: string | false;
  turn: () => void;
}

/** The buttons below a list. Each also returns to the top of the list's card. */
export function PageButtons({ turns, children }: { turns: Turn[]; children?: ReactNode }) {
  const row = useRef<HTMLDivElement>(null);
  function showTop() {
    const top = row.current?.closest("section")?.getBoundingClientRect().top ?? -scrollY;
    const covered = document.querySelector(".banners")?.clientHeight ?? 0;
    scrollBy(0, Math.min(top - covered - MARGIN_PX, 0));
  }
  return (
    <div className="row" ref={row}>
      {children}
      {turns.map(({ label, blocked, turn }) => (
        <Button
          key={label}
          blocked={blocked}
          onClick={() => {
            showTop();
            turn();
          }}
        >
          {label}
        </Button>
      ))}
    </div>
  );
}

/** For lists that run from the newest to the oldest. */
export function useOlder() {
  const [cursor, setCursor] = useParam("before");
  const pager = (next?: string | null) =>
    (next || cursor) && (
      <PageButtons
        turns={[
          {
            label: "Newest",
            blocked: !cursor && "These are the newest.",
            turn: () => setCursor(""),
          },
          {
            label: "Older",
            blocked: !next && "These are the oldest.",
            turn: () => setCursor(new URLSearchParams(next?.split("?")[1]).get("cursor") ?? ""),
          },
        ]}
      />
    );
  return { query: { cursor: Number(cursor) || undefined, limit: 50 }, pager };
}
