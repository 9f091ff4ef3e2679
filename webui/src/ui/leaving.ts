/** Holds up whatever would take the user off the page, until they have been asked. */

/** It calls `leave` if the user still wants to. */
export type Ask = (leave: () => void) => void;

let onTraversal: ((event: Event) => void) | undefined;
// Before the router listens, so that it need not hear of a step back that is undone.
addEventListener("popstate", (event) => onTraversal?.(event));

const pageOf = (url: URL | Location) => url.pathname + url.search;

/** For links, Back and Forward, and, in the browser's own words, closing and reloading. */
export function holdNavigation(ask: Ask): () => void {
  const here = pageOf(location);
  const push = history.pushState;
  const onUnload = (event: Event) => event.preventDefault();

  function release() {
    history.pushState = push;
    onTraversal = undefined;
    removeEventListener("beforeunload", onUnload);
  }
  const askThen = (leave: () => void) =>
    ask(() => {
      release();
      leave();
    });

  addEventListener("beforeunload", onUnload);
  history.pushState = (...entry) => {
    const go = () => push.apply(history, entry);
    if (pageOf(new URL(entry[2] ?? here, location.href)) === here) go();
    else askThen(go);
  };
  // A step through the history cannot be refused, only undone.
  onTraversal = (event) => {
    if (pageOf(location) === here) return;
    event.stopImmediatePropagation();
    push.call(history, null, "", here);
    askThen(() => history.back());
  };
  return release;
}
