import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { getPreview } from "../api/items";
import type { Collection, Item } from "../api/types";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Loading, Notice } from "../ui/states";
import { BoxEditor, type Region, WHOLE } from "./BoxEditor";
import { type Start, startSearch } from "./start";

const KEPT_WIDTH = 256;

interface Props {
  collection: Collection;
  source: Item | File;
  onClose: () => void;
}

/** Starts a search from an image, or from a box drawn on it. */
export function BoxDialog({ collection, source, onClose }: Props) {
  const [region, setRegion] = useState<Region>();
  const uploaded = source instanceof File;
  const { data: bitmap, isError } = useQuery({
    queryKey: ["bitmap", uploaded ? source.name : source.id],
    queryFn: async () =>
      createImageBitmap(uploaded ? source : await getPreview(collection.name, source.id)),
    gcTime: 0,
  });
  const submit = async () => {
    const start: Start = uploaded ? { file: source } : { item: source.id };
    if (bitmap) {
      const { left, top, right, bottom } = inPixels(region ?? WHOLE, bitmap);
      start.picture = await createImageBitmap(bitmap, left, top, right - left, bottom - top, {
        resizeWidth: KEPT_WIDTH,
        resizeQuality: "high",
      });
      // An item's preview is smaller than the original, in whose pixels a box is given.
      start.box = region && inPixels(region, uploaded ? bitmap : source);
    }
    await startSearch(collection, start);
  };
  return (
    <FormDialog
      title="Search with an image"
      action={region ? "Search with this part" : "Search with the whole image"}
      wide
      onSubmit={submit}
      onClose={onClose}
    >
      {bitmap && (
        <>
          <BoxEditor bitmap={bitmap} region={region} onChange={setRegion} />
          <div class="row box-hint">
            <p class="grow muted">
              Drag a box around the part that matters.
              <span class="wide-only"> Arrow keys move it, and with Shift they resize it.</span>
            </p>
            {region && <Button onClick={() => setRegion(undefined)}>Clear the box</Button>}
          </div>
        </>
      )}
      {isError && (
        <Notice>
          This browser cannot show the file, so no box can be drawn on it. The server may still be
          able to read it.
        </Notice>
      )}
      {!bitmap && !isError && <Loading />}
    </FormDialog>
  );
}

function inPixels(region: Region, { width, height }: { width: number; height: number }): Region {
  return {
    left: Math.floor(region.left * width),
    top: Math.floor(region.top * height),
    right: Math.ceil(region.right * width),
    bottom: Math.ceil(region.bottom * height),
  };
}
