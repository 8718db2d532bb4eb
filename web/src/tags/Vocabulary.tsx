import { useMutation, useQuery } from "@tanstack/preact-query";
import { Download, Merge, Plus, SearchX, Tags, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { exportTags, vocabularyQuery } from "../api/tags";
import type { Collection, Tag } from "../api/types";
import { saveSheet } from "../files/saving";
import { Button } from "../ui/Button";
import { Choice } from "../ui/fields";
import { Empty, Loaded } from "../ui/states";
import { counted } from "../ui/wording";
import { type Edit, EditDialog } from "./EditDialog";
import { TagRow } from "./TagRow";

const ROWS_AT_ONCE = 100;
const ORDERS = [
  { value: false, title: "A to Z" },
  { value: true, title: "Most used" },
];

export function Vocabulary({ collection: { name } }: { collection: Collection }) {
  return (
    <Loaded query={useQuery(vocabularyQuery(name))}>
      {(tags) => <Sheet collection={name} tags={tags} />}
    </Loaded>
  );
}

function Sheet({ collection, tags }: { collection: string; tags: Tag[] }) {
  const [typed, setTyped] = useState("");
  const [byUse, setByUse] = useState(false);
  const [limit, setLimit] = useState(ROWS_AT_ONCE);
  const [ticked, setTicked] = useState<string[]>([]);
  const [edit, setEdit] = useState<Edit>();
  const save = useMutation({
    mutationFn: async () =>
      saveSheet(`${collection} tags`, [["id", "tag"], ...(await exportTags(collection))]),
  });
  const wanted = typed.trim().toLowerCase();
  const found = tags.filter(({ name, aliases }) =>
    [name, ...aliases].some((each) => each.toLowerCase().includes(wanted)),
  );
  if (byUse) found.sort((a, b) => b.count - a.count);
  const selected = tags.filter(({ name }) => ticked.includes(name));
  const most = tags.reduce((largest, { count }) => Math.max(largest, count), 1);
  const tick = (name: string) =>
    setTicked(ticked.includes(name) ? ticked.filter((each) => each !== name) : [...ticked, name]);
  return (
    <>
      <div class="scroll">
        <div class="tag-sheet stack">
          <div class="row wrap sheet-tools">
            <input
              class="grow"
              type="search"
              aria-label="Find a tag"
              placeholder={`Find among ${counted(tags.length, "tag")}`}
              value={typed}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
            <Choice
              look="switch"
              label="Order"
              options={ORDERS}
              value={byUse}
              onChange={setByUse}
            />
            <Button icon={Download} busy={save.isPending} onClick={() => save.mutate()}>
              <span class="wide-word">Export</span>
            </Button>
            <Button icon={Plus} onClick={() => setEdit({ kind: "add", tags: [] })}>
              <span class="wide-word">New tag</span>
            </Button>
          </div>
          {found.length ? (
            <table>
              <thead>
                <tr>
                  <th>Tag</th>
                  <th>Items</th>
                  <th class="wide-only">To review</th>
                  <th>
                    <span class="for-readers">Changes</span>
                  </th>
                </tr>
              </thead>
              <tbody>
                {found.slice(0, limit).map((tag) => (
                  <TagRow
                    key={tag.name}
                    collection={collection}
                    tag={tag}
                    most={most}
                    ticked={ticked.includes(tag.name)}
                    onTick={() => tick(tag.name)}
                    onEdit={(kind) => setEdit({ kind, tags: [tag] })}
                  />
                ))}
              </tbody>
            </table>
          ) : tags.length ? (
            <Empty icon={SearchX} title="No tag has that in its name" />
          ) : (
            <Empty icon={Tags} title="No tags yet" hint="Tag an item, or save a search as a tag." />
          )}
          {found.length > limit && (
            <Button onClick={() => setLimit(limit + ROWS_AT_ONCE)}>Show more</Button>
          )}
        </div>
      </div>
      {selected.length > 0 && (
        <div class="selection-bar row">
          <span class="clip">{selected.length} selected</span>
          <Button icon={Merge} onClick={() => setEdit({ kind: "merge", tags: selected })}>
            Merge
          </Button>
          <Button icon={Trash2} onClick={() => setEdit({ kind: "delete", tags: selected })}>
            Delete
          </Button>
          <Button kind="quiet" onClick={() => setTicked([])}>
            Clear
          </Button>
        </div>
      )}
      {edit && (
        <EditDialog
          collection={collection}
          edit={edit}
          onDone={() => setTicked([])}
          onClose={() => setEdit(undefined)}
        />
      )}
    </>
  );
}
