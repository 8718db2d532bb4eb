import { Crop, ScanSearch, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { refresh } from "../api/collections";
import { deleteItem } from "../api/items";
import type { Collection, Item } from "../api/types";
import { currentConditions, toFilter } from "../filters/conditions";
import { FilterBar } from "../filters/FilterBar";
import { focusedId, pressTool } from "../items/focus";
import { ItemGrid } from "../items/ItemGrid";
import { ItemViewer } from "../items/ItemViewer";
import { Tile, TileTool } from "../items/Tile";
import { BoxDialog } from "../search/BoxDialog";
import { useStartSearch } from "../search/start";
import { route, setQuery } from "../shell/route";
import { useShortcuts } from "../shell/shortcuts";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";

/** A collection's items under its filter, and the details of one. */
export function Browser({ collection }: { collection: Collection }) {
  const { name, dimensions } = collection;
  const viewed = route.value.query.get("item") ?? undefined;
  const view = (item?: string) => setQuery({ item }, { replace: !!viewed });
  const search = useStartSearch(collection);
  useShortcuts([
    { keys: ["Enter"], does: "Open the item", run: () => view(focusedId()) },
    { keys: ["s"], does: "Find similar items", run: pressTool },
  ]);
  return (
    <>
      <FilterBar collection={name} />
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
            onClick={() => view(item.id)}
          >
            {dimensions > 0 && (
              <TileTool
                icon={ScanSearch}
                label="Find similar"
                look="bottom right wide-only"
                onClick={() => search.mutate({ item: item.id })}
              />
            )}
          </Tile>
        )}
        viewed={viewed}
        overlay={(step) =>
          viewed && (
            <ItemViewer
              collection={collection}
              id={viewed}
              onStep={(by) => view(step(by)?.id ?? viewed)}
              onClose={() => view()}
              actions={(item) => <Actions collection={collection} item={item} onGone={view} />}
            />
          )
        }
      />
    </>
  );
}

function Actions(props: { collection: Collection; item: Item; onGone: () => void }) {
  const { collection, item, onGone } = props;
  const [dialog, setDialog] = useState<"box" | "delete">();
  const search = useStartSearch(collection);
  const close = () => setDialog(undefined);
  const remove = async () => {
    await deleteItem(collection.name, item.id);
    onGone();
    refresh(collection.name);
  };
  return (
    <>
      {collection.dimensions > 0 && (
        <Button
          kind="primary"
          icon={ScanSearch}
          busy={search.isPending}
          onClick={() => search.mutate({ item: item.id })}
        >
          Find similar
        </Button>
      )}
      {item.checksum && (
        <Button icon={Crop} onClick={() => setDialog("box")}>
          By a part
        </Button>
      )}
      <IconButton icon={Trash2} label="Delete item" onClick={() => setDialog("delete")} />
      {dialog === "box" && <BoxDialog collection={collection} source={item} onClose={close} />}
      {dialog === "delete" && (
        <FormDialog
          title="Delete this item?"
          action="Delete"
          danger
          onSubmit={remove}
          onClose={close}
        >
          <p>“{item.id}” and its tags leave the collection for good. Your own file stays.</p>
        </FormDialog>
      )}
    </>
  );
}
