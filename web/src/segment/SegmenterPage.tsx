import { useQuery } from "@tanstack/preact-query";
import { Download, FolderCog, ImagePlus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { DropTarget, PickButton } from "../files/pickers";
import { go, link, route } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Empty, Loaded, Loading } from "../ui/states";
import { type Canvas, canvasesQuery, deleteSegmenter, segmenterQuery } from "./calls";
import { useImageAdding } from "./images/adding";
import { ImageStrip } from "./images/ImageStrip";
import { ExportDialog } from "./results/ExportDialog";
import { FolderDialog } from "./results/FolderDialog";
import { type Studio, studioOf } from "./Studio";
import { Workspace } from "./Workspace";

export function SegmenterPage({ name }: { name: string }) {
  const [segmenter, canvases] = [useQuery(segmenterQuery(name)), useQuery(canvasesQuery(name))];
  const [dialog, setDialog] = useState<"export" | "folder" | "delete">();
  const studio = segmenter.data && studioOf(segmenter.data);
  const wanted = route.value.query.get("image");
  const canvas = canvases.data?.find((each) => each.name === wanted) ?? canvases.data?.[0];
  const onClose = () => setDialog(undefined);
  const actions = studio && (
    <>
      <Button icon={Download} disabled={!canvas} onClick={() => setDialog("export")}>
        <span class="wide-word">Export</span>
      </Button>
      <Button icon={FolderCog} onClick={() => setDialog("folder")}>
        <span class="wide-word">Run on a folder</span>
      </Button>
      <IconButton icon={Trash2} label="Delete this segmenter" onClick={() => setDialog("delete")} />
    </>
  );
  return (
    <Screen title={name} parent={{ title: "Segment", href: link(["segment"]) }} actions={actions}>
      <Loaded query={segmenter}>
        {(found) => (
          <Loaded query={canvases}>
            {(all) => (
              <Images
                studio={studioOf(found)}
                canvases={all}
                shown={canvas}
                takesDrops={dialog !== "folder"}
              />
            )}
          </Loaded>
        )}
      </Loaded>
      {studio && canvas && dialog === "export" && <ExportDialog {...{ studio, canvas, onClose }} />}
      {studio && dialog === "folder" && <FolderDialog {...{ studio, canvas, onClose }} />}
      {studio && dialog === "delete" && (
        <FormDialog
          danger
          title={`Delete ${name}?`}
          action="Delete"
          onClose={onClose}
          onSubmit={async () => {
            await deleteSegmenter(name);
            for (const each of canvases.data ?? []) studio.discard(each.name);
            go(link(["segment"]));
          }}
        >
          <p>Its images, strokes and results are deleted for good. Your own files stay.</p>
        </FormDialog>
      )}
    </Screen>
  );
}

interface ImagesProps {
  studio: Studio;
  canvases: Canvas[];
  shown?: Canvas;
  takesDrops: boolean;
}

function Images({ studio, canvases, shown, takesDrops }: ImagesProps) {
  const adding = useImageAdding(studio);
  return (
    <>
      {shown ? (
        <div class="segment-layout">
          <ImageStrip studio={studio} canvases={canvases} shown={shown} adding={adding} />
          <Workspace key={shown.name} studio={studio} canvas={shown} />
        </div>
      ) : adding.progress ? (
        <Loading label={adding.progress} />
      ) : (
        <Empty
          icon={ImagePlus}
          title="Add an image to paint on"
          hint="Drop a typical one anywhere on this page: a photo, a TIFF of any depth, with channels or slices, a NIfTI volume or DICOM files."
        >
          <PickButton pick="files" kind="primary" icon={ImagePlus} onPick={adding.add}>
            Add images
          </PickButton>
        </Empty>
      )}
      {takesDrops && <DropTarget label="Drop to add images to paint on" onPick={adding.add} />}
      {adding.dialog}
    </>
  );
}
