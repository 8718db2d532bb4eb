import "./tags.css";
import { Activity } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Collection } from "../api/types";
import { CollectionSwitch, WithCollection } from "../collections/WithCollection";
import { ActivityDialog } from "../jobs/ActivityDialog";
import { JobBanners } from "../jobs/JobBanners";
import { link, route } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button } from "../ui/Button";
import { Doubts } from "./Doubts";
import { Models } from "./Models";
import { Review } from "./Review";
import { Vocabulary } from "./Vocabulary";

const TABS = [
  { name: "review", label: "Suggestions", View: Review },
  { name: "doubts", label: "Doubts", View: Doubts },
  { name: "vocabulary", label: "Vocabulary", View: Vocabulary },
  { name: "models", label: "Models", View: Models },
] as const;

export function TagsScreen() {
  return (
    <WithCollection title="Tags">
      {(collection) => <Tabs key={collection.id} collection={collection} />}
    </WithCollection>
  );
}

function Tabs({ collection }: { collection: Collection }) {
  const [listing, setListing] = useState(false);
  const shown = TABS.find(({ name }) => name === route.value.path[2]) ?? TABS[0];
  return (
    <Screen
      title="Tags"
      tools={<CollectionSwitch name={collection.name} />}
      actions={
        <Button kind="quiet" icon={Activity} onClick={() => setListing(true)}>
          Activity
        </Button>
      }
    >
      <nav class="tabs" aria-label="Tags">
        {TABS.map(({ name, label }) => (
          <a
            key={name}
            href={link(["tags", collection.name, name])}
            aria-current={name === shown.name ? "page" : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      <JobBanners collection={collection.name} />
      <shown.View collection={collection} />
      {listing && <ActivityDialog collection={collection.name} onClose={() => setListing(false)} />}
    </Screen>
  );
}
