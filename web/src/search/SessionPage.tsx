import { useQuery } from "@tanstack/preact-query";
import { Download, Search, Tag } from "lucide-preact";
import { useState } from "preact/hooks";
import { sessionQuery } from "../api/sessions";
import type { Collection } from "../api/types";
import { link } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/states";
import { ApplyDialog } from "./ApplyDialog";
import { Board } from "./Board";
import { ExportDialog } from "./ExportDialog";

export function SessionPage({ collection, id }: { collection: Collection; id: string }) {
  const query = useQuery(sessionQuery(id));
  const [dialog, setDialog] = useState<"apply" | "export">();
  const close = () => setDialog(undefined);
  const start = link(["search", collection.name]);
  const disabled = !query.data;
  return (
    <Screen
      title={collection.name}
      parent={{ title: "Search", href: start }}
      actions={
        <>
          <a class="button quiet wide-only" href={start}>
            <Search size={16} />
            New search
          </a>
          <Button icon={Download} disabled={disabled} onClick={() => setDialog("export")}>
            <span class="wide-word">Export</span>
          </Button>
          <Button icon={Tag} disabled={disabled} onClick={() => setDialog("apply")}>
            <span class="wide-word">Save as a tag</span>
          </Button>
        </>
      }
    >
      <Loaded query={query}>
        {(session) => (
          <>
            <Board collection={collection} session={session} />
            {dialog === "export" && <ExportDialog session={session} onClose={close} />}
            {dialog === "apply" && (
              <ApplyDialog collection={collection} session={session} onClose={close} />
            )}
          </>
        )}
      </Loaded>
    </Screen>
  );
}
