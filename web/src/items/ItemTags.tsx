import { useMutation, useQuery } from "@tanstack/preact-query";
import { Plus, Sparkles } from "lucide-preact";
import { useState } from "preact/hooks";
import { refresh } from "../api/collections";
import { changeTags } from "../api/items";
import { modelsQuery, suggestionsQuery } from "../api/tags";
import type { Collection, Item } from "../api/types";
import { TagInput } from "../tags/TagInput";
import { Button } from "../ui/Button";
import { Chip, ChipButton } from "../ui/Chip";
import { Notice } from "../ui/states";
import { percent } from "../ui/wording";

const WORTH_SUGGESTING = 0.05;

export function ItemTags({ collection: { name }, item }: { collection: Collection; item: Item }) {
  const [typed, setTyped] = useState("");
  const change = useMutation({
    mutationFn: (tags: { add?: string; remove?: string }) => changeTags(name, item.id, tags),
    onSuccess: () => void refresh(name),
    meta: { inline: true },
  });
  const trained = !!useQuery(modelsQuery(name)).data?.length;
  const suggested = useQuery({ ...suggestionsQuery(name, item.id), enabled: trained }).data?.filter(
    ({ score }) => score >= WORTH_SUGGESTING,
  );
  const confidences = new Map(Object.entries(item.machine_tags));
  return (
    <>
      <h3>Tags</h3>
      {item.tags.length > 0 && (
        <div class="chips">
          {item.tags.map((tag) => {
            const confidence = confidences.get(tag);
            return (
              <Chip
                key={tag}
                text={tag}
                icon={confidence === undefined ? undefined : Sparkles}
                note={confidence === undefined ? undefined : percent(confidence)}
                onRemove={() => change.mutate({ remove: tag })}
              />
            );
          })}
        </div>
      )}
      {confidences.size > 0 && (
        <p class="muted small">Nobody has checked those with a percentage.</p>
      )}
      <form
        class="row"
        onSubmit={(event) => {
          event.preventDefault();
          change.mutate({ add: typed }, { onError: () => setTyped((since) => since || typed) });
          setTyped("");
        }}
      >
        <TagInput collection={name} value={typed} onInput={setTyped} placeholder="Add a tag" />
        <Button type="submit">Add</Button>
      </form>
      {change.error && <Notice kind="error">{change.error.message}</Notice>}
      {!!suggested?.length && (
        <>
          <h3>Suggested tags</h3>
          <div class="chips">
            {suggested.map(({ tag, score }) => (
              <ChipButton
                key={tag}
                icon={Plus}
                text={tag}
                note={percent(score)}
                onClick={() => change.mutate({ add: tag })}
              />
            ))}
          </div>
        </>
      )}
    </>
  );
}
