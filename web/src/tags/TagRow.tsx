import { useMutation } from "@tanstack/preact-query";
import { Ban, CornerDownRight, Merge, Pencil, Trash2 } from "lucide-preact";
import { editVocabulary } from "../api/tags";
import type { Tag } from "../api/types";
import { spellConditions, TAGS } from "../filters/conditions";
import { link } from "../shell/route";
import { IconButton } from "../ui/Button";
import { Chip } from "../ui/Chip";
import { number } from "../ui/wording";
import type { Edit } from "./EditDialog";

interface Props {
  collection: string;
  tag: Tag;
  /** The count of the commonest tag. */
  most: number;
  ticked: boolean;
  onTick: () => void;
  onEdit: (kind: Edit["kind"]) => void;
}

export function TagRow({ collection, tag, most, ticked, onTick, onEdit }: Props) {
  const { name, count, machine_count, aliases, blocked } = tag;
  const release = useMutation({
    mutationFn: (alias?: string) =>
      editVocabulary(collection, alias ? "UNALIAS" : "UNBLOCK", [alias ?? name]),
  });
  const where = spellConditions([[TAGS, "is", name]]);
  return (
    <tr>
      <th scope="row">
        <div class="row wrap">
          <label class="row">
            <input type="checkbox" checked={ticked} onChange={onTick} />
            <bdi>{name}</bdi>
          </label>
          {aliases.map((alias) => (
            <Chip
              key={alias}
              icon={CornerDownRight}
              text={alias}
              note="alias"
              onRemove={() => release.mutate(alias)}
            />
          ))}
          {blocked && (
            <Chip look="no" icon={Ban} text="blocked" onRemove={() => release.mutate(undefined)} />
          )}
        </div>
      </th>
      <td>
        <a class="tag-count" href={link(["collections", collection], { where })}>
          {number(count)}
          <progress class="wide-only" aria-hidden="true" value={count} max={most} />
        </a>
      </td>
      <td class="wide-only">
        {machine_count > 0 && (
          <a href={link(["tags", collection, "review"], { tag: name })}>{number(machine_count)}</a>
        )}
      </td>
      <td class="end">
        <IconButton icon={Pencil} label="Rename" onClick={() => onEdit("rename")} />
        <span class="wide-only">
          <IconButton icon={Merge} label="Merge into another" onClick={() => onEdit("merge")} />
          <IconButton
            icon={Ban}
            label="Never suggest"
            disabled={blocked}
            onClick={() => onEdit("block")}
          />
          <IconButton icon={Trash2} label="Delete" onClick={() => onEdit("delete")} />
        </span>
      </td>
    </tr>
  );
}
