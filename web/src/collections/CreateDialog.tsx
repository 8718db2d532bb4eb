import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { createCollection, encodersQuery } from "../api/collections";
import type { Picked } from "../files/picked";
import { go, link } from "../shell/route";
import { FormDialog } from "../ui/Dialog";
import { Choice, Field } from "../ui/fields";
import { counted } from "../ui/wording";
import { BUILT_IN } from "./encoders";
import { ingest } from "./ingest";

/** As much of a folder's name as a collection's name may hold. */
function nameFor(folder: string): string {
  const words = folder.normalize().match(/[\p{L}\p{N}]+([_.-][\p{L}\p{N}]+)*/gu);
  return words?.join(" ") ?? "";
}

export function CreateDialog({ picked, onClose }: { picked?: Picked; onClose: () => void }) {
  const [name, setName] = useState(nameFor(picked?.folder ?? ""));
  const [encoder, setEncoder] = useState<string>(BUILT_IN[0].value);
  const [originals, setOriginals] = useState(false);
  const added = (useQuery(encodersQuery).data ?? []).map(({ name, reads_text }) => ({
    value: name,
    title: name,
    hint: `A model that was added to this server.${reads_text ? " It understands words." : ""}`,
  }));
  const submit = async () => {
    const collection = await createCollection(name.trim(), encoder, originals);
    go(link(["collections", collection.name]));
    if (picked) ingest(collection, picked);
  };
  return (
    <FormDialog
      title="New collection"
      action={picked ? `Create and add ${counted(picked.files.length, "file")}` : "Create"}
      onSubmit={submit}
      onClose={onClose}
    >
      <Field label="Name">
        <input required value={name} onInput={(event) => setName(event.currentTarget.value)} />
      </Field>
      <Choice
        label="How should images be compared?"
        options={[...BUILT_IN, ...added]}
        value={encoder}
        onChange={setEncoder}
      />
      <label class="row">
        <input type="checkbox" checked={originals} onChange={() => setOriginals(!originals)} />
        Keep a copy of each original, as well as its preview
      </label>
    </FormDialog>
  );
}
