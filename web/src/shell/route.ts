/** The part of the address after "#", which holds all that a link must bring back. */

import { signal } from "@preact/signals";

export interface Route {
  /** "#/search/shoes" is ["search", "shoes"]. */
  path: string[];
  query: URLSearchParams;
}

type Query = Record<string, string | undefined>;

function read(): Route {
  const url = new URL(`route:${location.hash.slice(1)}`);
  // Unlike decodeURIComponent, this takes a mistyped "%" as it stands.
  const decode = (part: string) => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { path: url.pathname.split("/").filter(Boolean).map(decode), query: url.searchParams };
}

export const route = signal(read());

addEventListener("hashchange", () => {
  route.value = read();
});

/** The address of a route. Empty query values are left out. */
export function link(path: string[], query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]);
  const search = given.length ? `?${new URLSearchParams(given)}` : "";
  return `#/${path.map(encodeURIComponent).join("/")}${search}`;
}

/** Goes to a link. With `replace`, the back button skips the place that is left. */
export function go(address: string, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  route.value = read();
}

/** Changes some query values of the present route. */
export function setQuery(changes: Query, options?: { replace?: boolean }) {
  const { path, query } = route.value;
  go(link(path, { ...Object.fromEntries(query), ...changes }), options);
}
