import { useState } from "preact/hooks";
import { editVocabulary } from "../api/tags";
import type { Tag } from "../api/types";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { toast } from "../ui/toasts";
import { counted } from "../ui/wording";
import { TagInput } from "./TagInput";

const KINDS = {
  add: {
    edit: "ADD",
    verb: "Add",
    field: "Name",
    note: "A | separates levels, as in Places|Hungary.",
  },
  rename: {
    edit: "RENAME",
    verb: "Rename",
    field: "New name",
    note: "Tags on the levels under it follow.",
  },
  merge: {
    edit: "MERGE",
    verb: "Merge",
    field: "Into",
    note: "The items move to that tag. This cannot be undone.",
  },
  block: {
    edit: "BLOCK",
    verb: "Block",
    field: "",
    note: "It is never suggested again, and its waiting suggestions go. It stays where a person gave it.",
  },
  delete: {
    edit: "DELETE",
    verb: "Delete",
    field: "",
    note: "Every item loses it, and any tag on a level under it. This cannot be undone.",
  },
} as const;

export interface Edit {
  kind: keyof typeof KINDS;
  tags: Tag[];
}

interface Props {
  collection: string;
  edit: Edit;
  onDone: () => void;
  onClose: () => void;
}

export function EditDialog({ collection, edit: { kind, tags }, onDone, onClose }: Props) {
  const { edit, verb, field, note } = KINDS[kind];
  const names = tags.map(({ name }) => name);
  const commonest = tags.toSorted((a, b) => b.count - a.count)[0]?.name ?? "";
  const [target, setTarget] = useState(kind === "rename" || tags.length > 1 ? commonest : "");
  const [aliased, setAliased] = useState(true);
  const submit = async () => {
    const merged = names.filter((name) => name !== target);
    const changed = await (kind === "merge"
      ? editVocabulary(collection, aliased ? "ALIAS" : edit, merged, target)
      : editVocabulary(collection, edit, kind === "add" ? [target] : names, target));
    toast(kind === "add" ? `Added “${target}”` : `${counted(changed, "item")} changed`);
    onDone();
  };
  const subject = names.length > 1 ? counted(names.length, "tag") : `“${names[0]}”`;
  return (
    <FormDialog
      title={`${verb} ${kind === "add" ? "a tag" : subject}`}
      action={verb}
      danger={kind === "delete"}
      onSubmit={submit}
      onClose={onClose}
    >
      {names.length > 1 && <p>{names.join(", ")}</p>}
      {field ? (
        <Field label={field} hint={note}>
          <TagInput collection={collection} value={target} onInput={setTarget} />
        </Field>
      ) : (
        <p>{note}</p>
      )}
      {kind === "merge" && (
        <label class="row">
          <input type="checkbox" checked={aliased} onChange={() => setAliased(!aliased)} />
          Keep old names as aliases, so that they still work
        </label>
      )}
    </FormDialog>
  );
}
