import "./collections.css";
import { useQuery } from "@tanstack/preact-query";
import { FolderOpen, Images, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { collectionsQuery } from "../api/collections";
import type { Picked } from "../files/picked";
import { DropTarget, PickButton } from "../files/pickers";
import { route } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/states";
import { CollectionCard } from "./CollectionCard";
import { CollectionPage } from "./CollectionPage";
import { CreateDialog } from "./CreateDialog";
import { WithCollection } from "./WithCollection";

export function CollectionsScreen() {
  if (!route.value.path[1]) return <Overview />;
  return (
    <WithCollection title="Collections">
      {(collection) => <CollectionPage key={collection.id} collection={collection} />}
    </WithCollection>
  );
}

function Overview() {
  const [creating, setCreating] = useState<{ picked?: Picked }>();
  const create = (picked?: Picked) => setCreating({ picked });
  return (
    <Screen
      title="Collections"
      actions={
        <Button kind="primary" icon={Plus} onClick={() => create()}>
          New collection
        </Button>
      }
    >
      <Loaded query={useQuery(collectionsQuery)}>
        {(collections) =>
          collections.length ? (
            <div class="scroll">
              <ul class="collection-cards">
                {collections.map((collection) => (
                  <CollectionCard key={collection.id} collection={collection} />
                ))}
              </ul>
            </div>
          ) : (
            <Empty
              icon={Images}
              title="Start with a folder of images"
              hint="Drop one anywhere on this page. Pathwood keeps a small preview of each image, and never changes your files."
            >
              <PickButton pick="folder" icon={FolderOpen} onPick={create}>
                Choose a folder
              </PickButton>
            </Empty>
          )
        }
      </Loaded>
      <DropTarget label="Drop to make a collection" onPick={create} />
      {creating && <CreateDialog picked={creating.picked} onClose={() => setCreating(undefined)} />}
    </Screen>
  );
}
