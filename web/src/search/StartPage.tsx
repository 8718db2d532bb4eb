import { useQuery } from "@tanstack/preact-query";
import { Crop, History, Images, ImageUp, Search, Tags } from "lucide-preact";
import { useState } from "preact/hooks";
import { countQuery } from "../api/items";
import type { Collection, Item } from "../api/types";
import { useReadsWords } from "../collections/encoders";
import { CollectionSwitch } from "../collections/WithCollection";
import type { Picked } from "../files/picked";
import { DropTarget, PickButton } from "../files/pickers";
import { currentConditions, toFilter } from "../filters/conditions";
import { FilterBar } from "../filters/FilterBar";
import { focusedId, pressTool } from "../items/focus";
import { ItemGrid } from "../items/ItemGrid";
import { Tile, TileTool } from "../items/Tile";
import { link } from "../shell/route";
import { Screen } from "../shell/Screen";
import { useShortcuts } from "../shell/shortcuts";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/states";
import { BoxDialog } from "./BoxDialog";
import { EarlierDialog } from "./EarlierDialog";
import { useStartSearch } from "./start";

export function StartPage({ collection }: { collection: Collection }) {
  const [listing, setListing] = useState(false);
  const { name, dimensions } = collection;
  return (
    <Screen
      title="Search"
      tools={<CollectionSwitch name={name} />}
      actions={
        <Button kind="quiet" icon={History} onClick={() => setListing(true)}>
          Earlier
        </Button>
      }
    >
      <Loaded query={useQuery(countQuery(name))}>
        {(count) =>
          count && dimensions ? (
            <Choices collection={collection} />
          ) : (
            <Empty
              icon={dimensions ? Images : Tags}
              title={dimensions ? "This collection is empty" : "This collection holds tags only"}
              hint={
                dimensions
                  ? "Add to it, and then search."
                  : "A search compares images or vectors. Filter its items by tag instead."
              }
            >
              <a class="button primary" href={link(["collections", name])}>
                Open the collection
              </a>
            </Empty>
          )
        }
      </Loaded>
      {listing && <EarlierDialog collection={collection} onClose={() => setListing(false)} />}
    </Screen>
  );
}

function Choices({ collection }: { collection: Collection }) {
  const [words, setWords] = useState("");
  const [boxing, setBoxing] = useState<Item | File>();
  const search = useStartSearch(collection);
  const readsWords = useReadsWords(collection);
  const { encoder } = collection;
  const take = ({ files }: Picked) => setBoxing(files[0]?.file);
  const focusWords = () => document.querySelector<HTMLElement>(".start input")?.focus();
  useShortcuts([
    { keys: ["/"], does: "Type words", run: focusWords },
    { keys: ["b"], does: "Draw a box on the item", run: pressTool },
    {
      keys: ["Enter"],
      does: "Search from the item",
      run: () => focusedId() && search.mutate({ item: focusedId() }),
    },
  ]);
  return (
    <>
      <div class="start">
        <form
          class="row"
          onSubmit={(event) => {
            event.preventDefault();
            search.mutate({ text: words });
          }}
        >
          <input
            class="grow"
            type="search"
            required
            aria-label="Words"
            placeholder={readsWords ? "Describe what you are looking for" : "Type some tags"}
            value={words}
            onInput={(event) => setWords(event.currentTarget.value)}
          />
          <Button type="submit" kind="primary" icon={Search} busy={search.isPending}>
            Search
          </Button>
          {encoder && (
            <PickButton pick="file" icon={ImageUp} onPick={take}>
              <span class="wide-word">Upload an image</span>
            </PickButton>
          )}
        </form>
        <p class="muted">
          Or pick {encoder ? "an image" : "an item"} below to find more like it.
          {!readsWords && " Words work here only as tags: this collection's encoder cannot read."}
        </p>
      </div>
      <FilterBar collection={collection.name} />
      <ItemGrid
        collection={collection}
        filter={toFilter(currentConditions())}
        tile={(item) => (
          <Tile
            key={item.id}
            collection={collection}
            id={item.id}
            item={item}
            look={search.isPending && search.variables.item === item.id ? "working" : ""}
            onClick={() => search.isPending || search.mutate({ item: item.id })}
          >
            {item.checksum && (
              <TileTool
                icon={Crop}
                label="Search by a part of it"
                look="bottom right"
                onClick={() => setBoxing(item)}
              />
            )}
          </Tile>
        )}
      />
      {encoder && <DropTarget label="Drop an image to search with it" onPick={take} />}
      {boxing && (
        <BoxDialog collection={collection} source={boxing} onClose={() => setBoxing(undefined)} />
      )}
    </>
  );
}
