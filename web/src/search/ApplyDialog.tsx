import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { refresh } from "../api/collections";
import { revertTags } from "../api/jobs";
import { applySession, LOWEST_THRESHOLD, previewQuery } from "../api/sessions";
import type { Collection, Hit, Session } from "../api/types";
import { Picture } from "../items/Picture";
import { TagInput } from "../tags/TagInput";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { Loaded, Notice } from "../ui/states";
import { toast, toastError } from "../ui/toasts";
import { counted, percent } from "../ui/wording";

const SHOWN = 8;

interface Props {
  collection: Collection;
  session: Session;
  onClose: () => void;
}

/** Tags all that a search would find, after showing where the line falls. */
export function ApplyDialog({ collection, session, onClose }: Props) {
  const [tag, setTag] = useState("");
  const [threshold, setThreshold] = useState(0.5);
  const preview = useQuery(previewQuery(session));
  const taken = preview.data?.filter(({ score }) => score >= threshold) ?? [];
  const apply = async () => {
    const job = await applySession(session.id, { tag, threshold });
    const { tagged = 0, unchanged, skipped } = job.counts;
    const undo = async () => {
      toast(`Took back ${counted(await revertTags(job.id), "tag")}`);
      refresh(collection.name);
    };
    const report = [
      `Tagged ${counted(tagged, "item")} “${tag.trim()}”.`,
      unchanged && `${unchanged} had the tag already.`,
      skipped && `It is blocked or rejected on ${skipped}.`,
    ];
    toast(report.filter(Boolean).join(" "), { label: "Undo", run: () => undo().catch(toastError) });
    refresh(collection.name);
  };
  return (
    <FormDialog
      title="Save as a tag"
      action={preview.data ? `Tag ${counted(taken.length, "item")}` : "Tag"}
      disabled={!taken.length}
      wide
      onSubmit={apply}
      onClose={onClose}
    >
      <div class="apply-fields">
        <Field label="Tag">
          <TagInput collection={collection.name} value={tag} onInput={setTag} />
        </Field>
        <Field label={`Tag what is at least ${percent(threshold)} likely`}>
          <input
            type="range"
            min={LOWEST_THRESHOLD}
            max={0.95}
            step={0.05}
            value={threshold}
            onInput={(event) => setThreshold(event.currentTarget.valueAsNumber)}
          />
        </Field>
      </div>
      <div class="apply-preview stack">
        <Loaded query={preview} label="Scoring every item…">
          {(hits) => (
            <>
              <h3>The least likely of those that get the tag</h3>
              <Strip collection={collection} hits={taken.slice(-SHOWN)} />
              <h3>The next ones, which do not</h3>
              <Strip collection={collection} hits={hits.slice(taken.length).slice(0, SHOWN)} />
            </>
          )}
        </Loaded>
      </div>
      <Notice>
        These count as suggested tags: check them under Tags, or take them all back under Activity.
      </Notice>
    </FormDialog>
  );
}

function Strip({ collection, hits }: { collection: Collection; hits: Hit[] }) {
  return (
    <ul class="strip">
      {hits.map(({ id, score }) => (
        <li key={id}>
          <Picture collection={collection} id={id} />
          <span class="muted small">{percent(score)}</span>
        </li>
      ))}
      {!hits.length && <li class="muted strip-empty">None is close.</li>}
    </ul>
  );
}
