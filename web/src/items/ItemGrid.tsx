import { useQueries, useQuery } from "@tanstack/preact-query";
import { SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { countQuery, type Filter, ITEMS_PER_PAGE, itemPageQuery } from "../api/items";
import type { Collection, Item } from "../api/types";
import { useShortcuts } from "../shell/shortcuts";
import { Empty, Failure, Loaded } from "../ui/states";
import { ARROWS } from "./focus";
import { useVirtualGrid } from "./useVirtualGrid";

/** Scrolls to the item so many places from the viewed one, and gives it if it has been loaded. */
export type Step = (by: number) => Item | undefined;

interface Props {
  collection: Collection;
  filter?: Filter;
  tile: (item: Item) => ComponentChildren;
  viewed?: string;
  /** Something shown over the grid that moves through its items. */
  overlay?: (step: Step) => ComponentChildren;
}

/** Every item that matches. Only those in view are fetched and drawn. */
export function ItemGrid(props: Props) {
  const { collection, filter } = props;
  useShortcuts([ARROWS]);
  return (
    <Loaded query={useQuery(countQuery(collection.name, filter))}>
      {(count) =>
        count ? (
          <Cells key={JSON.stringify(filter)} count={count} {...props} />
        ) : (
          <Empty icon={SearchX} title="Nothing matches" hint="Remove a filter to see more." />
        )
      }
    </Loaded>
  );
}

function range(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, offset) => start + offset);
}

function Cells({ collection, filter, tile, viewed, overlay, count }: Props & { count: number }) {
  const scroller = useRef<HTMLDivElement>(null);
  const aspect = collection.encoder ? 1 : 1.6;
  const { start, end, spacer, cells, reveal } = useVirtualGrid(scroller, count, aspect);
  const firstPage = Math.floor(start / ITEMS_PER_PAGE);
  const pages = useQueries({
    queries: range(firstPage, Math.ceil(end / ITEMS_PER_PAGE)).map((page) =>
      itemPageQuery(collection.name, filter, page),
    ),
  });
  const at = (index: number) =>
    pages[Math.floor(index / ITEMS_PER_PAGE) - firstPage]?.data?.[index % ITEMS_PER_PAGE];
  const found = range(start, end).find((each) => at(each)?.id === viewed);
  const place = useRef(found);
  place.current = viewed ? (found ?? place.current) : undefined;
  const step: Step = (by) => {
    if (place.current === undefined) return undefined;
    // An edit may have taken the item out of the filter, and the next one then has its place.
    const index = place.current + (found === undefined && by > 0 ? by - 1 : by);
    reveal(index);
    return at(index);
  };
  const failed = pages.find((page) => page.error && !page.data);
  return (
    <div ref={scroller} class="scroll item-grid">
      <div style={spacer}>
        <ul class="tiles" style={cells} aria-label="Items">
          {range(start, end).map((index) => {
            const item = at(index);
            return item ? tile(item) : <li key={index} class="tile" />;
          })}
        </ul>
      </div>
      {failed?.error && <Failure error={failed.error} retry={failed.refetch} />}
      {overlay?.(step)}
    </div>
  );
}
