import { useQuery } from "@tanstack/preact-query";
import { Activity, FolderOpen, ImagePlus, Images, Shapes, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { deleteCollection } from "../api/collections";
import { countQuery } from "../api/items";
import type { Collection } from "../api/types";
import type { Picked } from "../files/picked";
import { DropTarget, PickButton } from "../files/pickers";
import { ActivityDialog } from "../jobs/ActivityDialog";
import { JobBanners } from "../jobs/JobBanners";
import { useRunning } from "../jobs/useRunning";
import { go, link } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Empty, Loaded, Loading } from "../ui/states";
import { toast } from "../ui/toasts";
import { counted } from "../ui/wording";
import { Browser } from "./Browser";
import { ingest } from "./ingest";

export function CollectionPage({ collection }: { collection: Collection }) {
  const { name, encoder } = collection;
  const [dialog, setDialog] = useState<"activity" | "delete">();
  const count = useQuery(countQuery(name));
  const add = (picked: Picked) => ingest(collection, picked);
  const close = () => setDialog(undefined);
  const remove = async () => {
    await deleteCollection(name);
    go(link(["collections"]), { replace: true });
    toast(`Deleted “${name}”`);
  };
  return (
    <Screen
      title={name}
      parent={{ title: "Collections", href: link(["collections"]) }}
      actions={
        <>
          <IconButton icon={Trash2} label="Delete collection" onClick={() => setDialog("delete")} />
          <Button kind="quiet" icon={Activity} onClick={() => setDialog("activity")}>
            <span class="wide-word">Activity</span>
          </Button>
          {encoder && (
            <>
              <PickButton pick="files" icon={ImagePlus} onPick={add}>
                <span class="wide-word">Add images</span>
              </PickButton>
              <span class="wide-only">
                <PickButton pick="folder" kind="primary" icon={FolderOpen} onPick={add}>
                  Add a folder
                </PickButton>
              </span>
            </>
          )}
        </>
      }
    >
      <JobBanners collection={name} />
      <Loaded query={count}>
        {(items) => (items ? <Browser collection={collection} /> : <NoItems {...collection} />)}
      </Loaded>
      {encoder && <DropTarget label={`Drop to add to ${name}`} onPick={add} />}
      {dialog === "activity" && <ActivityDialog collection={name} onClose={close} />}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete “${name}”?`}
          action="Delete collection"
          danger
          onSubmit={remove}
          onClose={close}
        >
          <p>
            This removes {count.data === undefined ? "its items" : counted(count.data, "item")} from
            Pathwood, with all tags and searches, and cannot be undone. Your own files stay.
          </p>
        </FormDialog>
      )}
    </Screen>
  );
}

function NoItems({ name, encoder }: Collection) {
  if (useRunning(name, "ingest")) return <Loading label="Reading the first images…" />;
  return encoder ? (
    <Empty
      icon={Images}
      title="No images yet"
      hint="Drop a folder or some images anywhere on this page, or add them with the buttons above."
    />
  ) : (
    <Empty
      icon={Shapes}
      title="No items yet"
      hint="This collection takes no images. A program adds its items, through the API."
    />
  );
}
