import { useQuery } from "@tanstack/preact-query";
import { Images, SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { collectionsQuery } from "../api/collections";
import type { Collection } from "../api/types";
import { go, link, route } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Empty, Loaded } from "../ui/states";

const LAST_USED = "pathwood-collection";

interface Props {
  title: string;
  children: (collection: Collection) => ComponentChildren;
}

/** Finds the collection that the route names. A route with none goes on to the last one used. */
export function WithCollection({ title, children }: Props) {
  const [screen = "", name] = route.value.path;
  const query = useQuery(collectionsQuery);
  const named = (wanted?: string | null) => query.data?.find((each) => each.name === wanted);
  const found = name ? named(name) : (named(localStorage.getItem(LAST_USED)) ?? query.data?.[0]);
  useEffect(() => {
    if (!found) return;
    localStorage.setItem(LAST_USED, found.name);
    if (!name) go(link([screen, found.name]), { replace: true });
  }, [found, name, screen]);
  // A link may name a collection that is newer than the list.
  const { refetch } = query;
  useEffect(() => void refetch({ cancelRefetch: false }), [name, refetch]);
  if (found) return <>{children(found)}</>;
  return (
    <Screen title={title}>
      <Loaded query={query.isFetching ? { ...query, data: undefined } : query}>
        {() => (
          <Empty
            icon={name ? SearchX : Images}
            title={name ? `There is no collection “${name}”` : "There are no collections yet"}
            hint={name ? "It may have been deleted." : "Make one from a folder of images first."}
          >
            <a class="button primary" href={link(["collections"])}>
              Go to Collections
            </a>
          </Empty>
        )}
      </Loaded>
    </Screen>
  );
}

/** Shows the same screen for another collection. */
export function CollectionSwitch({ name }: { name: string }) {
  const [screen = ""] = route.value.path;
  return (
    <select
      class="collection-switch"
      aria-label="Collection"
      value={name}
      onChange={(event) => go(link([screen, event.currentTarget.value]))}
    >
      {useQuery(collectionsQuery).data?.map((each) => (
        <option key={each.id} value={each.name}>
          {each.name}
        </option>
      ))}
    </select>
  );
}
