import { useInfiniteQuery, useQuery } from "@tanstack/preact-query";
import { History, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { deleteSession, sessionQuery, sessionsQuery } from "../api/sessions";
import type { Collection, Session } from "../api/types";
import { Picture } from "../items/Picture";
import { link } from "../shell/route";
import { Button, IconButton } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/states";
import { counted, moment } from "../ui/wording";

const SHOWN_RESULTS = 5;

export function EarlierDialog(props: { collection: Collection; onClose: () => void }) {
  const { collection, onClose } = props;
  const sessions = useInfiniteQuery(sessionsQuery(collection.name));
  const [doomed, setDoomed] = useState<string>();
  return (
    <Dialog title="Earlier searches" onClose={onClose}>
      <Loaded query={sessions}>
        {(all) =>
          all.length ? (
            <ul class="earlier stack">
              {all.map((session) => (
                <li key={session.id} class="row">
                  <Earlier collection={collection} session={session} />
                  <IconButton icon={Trash2} label="Delete" onClick={() => setDoomed(session.id)} />
                </li>
              ))}
            </ul>
          ) : (
            <Empty icon={History} title="No searches yet" hint="Each is kept, with its marks." />
          )
        }
      </Loaded>
      {sessions.hasNextPage && <Button onClick={() => sessions.fetchNextPage()}>Show more</Button>}
      {doomed && (
        <FormDialog
          title="Delete this search?"
          action="Delete"
          danger
          onSubmit={() => deleteSession(doomed).then(() => sessions.refetch())}
          onClose={() => setDoomed(undefined)}
        >
          <p>Its marks go, and its link stops working. Tags that it made stay.</p>
        </FormDialog>
      )}
    </Dialog>
  );
}

function Earlier({ collection, session }: { collection: Collection; session: Session }) {
  const results = useQuery(sessionQuery(session.id)).data?.page?.results ?? [];
  return (
    <a class="grow" href={link(["search", collection.name, session.id])}>
      <span class="thumbnails" aria-hidden="true">
        {results.slice(0, SHOWN_RESULTS).map(({ id }) => (
          <Picture key={id} collection={collection} id={id} />
        ))}
      </span>
      {session.create_time && moment(session.create_time)}
      <span class="muted"> · {counted(session.round, "round")} of marks</span>
    </a>
  );
}
