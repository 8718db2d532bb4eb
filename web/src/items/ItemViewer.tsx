import { useQuery } from "@tanstack/preact-query";
import { ChevronLeft, ChevronRight, SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { imageAddress, itemsQuery } from "../api/items";
import type { Collection, Item } from "../api/types";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/states";
import { ItemTags } from "./ItemTags";
import { metadataFields } from "./metadata";
import { Picture } from "./Picture";

interface Props {
  collection: Collection;
  id: string;
  onStep: (by: number) => void;
  onClose: () => void;
  /** Buttons that act on the item. */
  actions: (item: Item) => ComponentChildren;
  keys?: Record<string, () => void>;
}

export function ItemViewer({ collection, id, onStep, onClose, actions, keys }: Props) {
  const query = useQuery({ ...itemsQuery(collection.name, [id]), placeholderData: (last) => last });
  // The last item's facts hold the layout until this one's arrive, and must not be acted on.
  const behind = query.isPlaceholderData;
  // The screen's own shortcuts stop at a dialog.
  useLayoutEffect(() => {
    const all: Props["keys"] = {
      ArrowLeft: () => onStep(-1),
      ArrowRight: () => onStep(1),
      ...keys,
    };
    const press = ({ key, target, ctrlKey, metaKey }: KeyboardEvent) => {
      const covered = document.querySelectorAll("dialog").length > 1;
      if (!(covered || ctrlKey || metaKey || target instanceof HTMLInputElement)) all[key]?.();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [onStep, keys]);
  return (
    <Dialog title={id} wide onClose={onClose}>
      <Loaded query={query}>
        {([item]) =>
          item ? (
            <div class="viewer">
              <div class="viewer-stage">
                <Picture collection={collection} id={id} item={behind ? undefined : item} />
                <IconButton icon={ChevronLeft} label="Previous" onClick={() => onStep(-1)} />
                <IconButton icon={ChevronRight} label="Next" onClick={() => onStep(1)} />
              </div>
              <div class="viewer-facts stack" inert={behind}>
                <div class="row wrap">{actions(item)}</div>
                <ItemTags key={item.id} collection={collection} item={item} />
                <Facts item={item} />
                {collection.keep === "KEEP_ORIGINAL" && item.checksum && (
                  <a
                    href={imageAddress(collection.name, item.id, true)}
                    download={item.id.split("/").at(-1)}
                  >
                    Download the original
                  </a>
                )}
              </div>
            </div>
          ) : (
            <Empty icon={SearchX} title="No such item" hint="It may have been deleted." />
          )
        }
      </Loaded>
    </Dialog>
  );
}

function Facts({ item }: { item: Item }) {
  const facts = [
    ["Size", item.width ? `${item.width} × ${item.height} pixels` : ""],
    ["Folder", item.source],
    ...metadataFields(item.metadata),
  ].filter(([, value]) => value);
  return facts.length ? (
    <>
      <h3>Details</h3>
      <dl class="facts">
        {facts.map(([name, value]) => (
          <div key={`${name}:${value}`}>
            <dt class="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </>
  ) : null;
}
