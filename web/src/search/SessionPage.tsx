import { useQuery } from "@tanstack/preact-query";
import { Download, Search, Tag } from "lucide-preact";
import { useState } from "preact/hooks";
import { sessionQuery } from "../api/sessions";
import type { Collection, Session } from "../api/types";
import { link } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button } from "../ui/Button";
import { Failure, Loading } from "../ui/states";
import { ApplyDialog } from "./ApplyDialog";
import { Board } from "./Board";
import { ExportDialog } from "./ExportDialog";
import { useRounds } from "./useRounds";

function heading({ name }: Collection) {
  return { title: name, parent: { title: "Search", href: link(["search", name]) } };
}

export function SessionPage({ collection, id }: { collection: Collection; id: string }) {
  const { data, error, refetch } = useQuery(sessionQuery(id));
  if (data) return <Found collection={collection} session={data} />;
  return (
    <Screen {...heading(collection)}>
      {error ? <Failure error={error} retry={refetch} /> : <Loading />}
    </Screen>
  );
}

function Found({ collection, session }: { collection: Collection; session: Session }) {
  const rounds = useRounds(session);
  const [dialog, setDialog] = useState<"apply" | "export">();
  // What is saved must count the marks that are on the screen.
  const open = (wanted: typeof dialog) => rounds.play({ next: () => setDialog(wanted) });
  const close = () => setDialog(undefined);
  return (
    <Screen
      {...heading(collection)}
      actions={
        <>
          <a class="button quiet wide-only" href={link(["search", collection.name])}>
            <Search size={16} />
            New search
          </a>
          <Button icon={Download} onClick={() => open("export")}>
            <span class="wide-word">Export</span>
          </Button>
          <Button icon={Tag} onClick={() => open("apply")}>
            <span class="wide-word">Save as a tag</span>
          </Button>
        </>
      }
    >
      <Board collection={collection} session={session} rounds={rounds} />
      {dialog === "export" && <ExportDialog session={session} onClose={close} />}
      {dialog === "apply" && (
        <ApplyDialog collection={collection} session={session} onClose={close} />
      )}
    </Screen>
  );
}
