import { useMutation, useQuery } from "@tanstack/preact-query";
import { Download, FolderOpen, Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { hasEnded } from "../../api/jobs";
import type { Job } from "../../api/types";
import type { Picked } from "../../files/picked";
import { DropTarget, PickButton } from "../../files/pickers";
import { JobProgress } from "../../jobs/JobProgress";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/fields";
import { Notice } from "../../ui/states";
import { counted, moment } from "../../ui/wording";
import type { Canvas, ClassStyle } from "../calls";
import { describeAxes } from "../images/axes";
import { type Source, sourcesIn } from "../images/sources";
import type { Studio } from "../Studio";
import { runBatch } from "./batch";
import { batchAddress, batchesQuery } from "./calls";
import { firstResults, isComplete, ResultFields } from "./ResultFields";
import { WhenTaught } from "./WhenTaught";

const LAYOUTS = ["ZYX", "CYX", "TYX", "ZCYX", "TZYX"];

interface Props {
  studio: Studio;
  canvas?: Canvas;
  onClose: () => void;
}

export function FolderDialog({ studio, canvas, onClose }: Props) {
  const batches = useQuery(batchesQuery(studio.segmenter.name));
  return (
    <Dialog wide title="Run on a folder" onClose={onClose}>
      <div class="segment-runs">
        <WhenTaught studio={studio} canvas={canvas}>
          {(learnt) => <FolderForm studio={studio} learnt={learnt} />}
        </WhenTaught>
        <section class="stack" aria-label="Runs">
          <h3>Runs</h3>
          {batches.error && <Notice kind="error">{batches.error.message}</Notice>}
          {batches.data?.length === 0 && (
            <p class="muted">
              None yet. Each shows its progress here, and then its results. Keep this page open
              until it ends.
            </p>
          )}
          {batches.data?.map((job) => (
            <Run key={job.id} job={job} />
          ))}
        </section>
      </div>
    </Dialog>
  );
}

function FolderForm({ studio, learnt }: { studio: Studio; learnt: ClassStyle[] }) {
  const [folder, setFolder] = useState<{ name: string; sources: Source[] }>();
  const [results, setResults] = useState(firstResults(learnt));
  const [axes, setAxes] = useState(studio.axes);
  const start = useMutation({
    mutationFn: () => runBatch(studio.segmenter, folder?.sources ?? [], results, axes),
    onSuccess: () => setFolder(undefined),
    meta: { inline: true },
  });
  const pick = async (picked: Picked) =>
    setFolder({ name: picked.folder, sources: await sourcesIn(picked) });
  const found = folder?.sources.length;
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate();
      }}
    >
      <div class="row">
        <PickButton pick="folder" icon={FolderOpen} onPick={pick}>
          Choose a folder
        </PickButton>
        <p class={folder ? "" : "muted"} role="status">
          {folder ? counted(found ?? 0, "image") : "Or drop one here."}
          {folder?.name && ` in “${folder.name}”`}
        </p>
      </div>
      <ResultFields
        flat
        value={results}
        onChange={setResults}
        learnt={learnt}
        units={["each image's unit, or pixels", "each image's unit, or pixels"]}
      />
      <details class="segment-more" open={!!studio.axes}>
        <summary>Stacks that do not name their axes</summary>
        <Field label="Read every file as">
          <select value={axes} onChange={(event) => setAxes(event.currentTarget.value)}>
            <option value="">What it says itself</option>
            {[...new Set([...LAYOUTS, studio.axes])].filter(Boolean).map((each) => (
              <option key={each} value={each}>
                {describeAxes(each)}
              </option>
            ))}
          </select>
        </Field>
      </details>
      <DropTarget label="Drop a folder to segment" onPick={pick} />
      {start.error && <Notice kind="error">{start.error.message}</Notice>}
      <div class="dialog-actions row">
        <Button
          type="submit"
          kind="primary"
          icon={Play}
          busy={start.isPending}
          disabled={!found || !isComplete(results, learnt)}
        >
          {found ? `Segment ${counted(found, "image")}` : "Segment"}
        </Button>
      </div>
    </form>
  );
}

function Run({ job }: { job: Job }) {
  return (
    <div class="card stack">
      <p class="muted small">{job.create_time && moment(job.create_time)}</p>
      <JobProgress job={job}>
        {hasEnded(job) && (job.counts.added || job.counts.unchanged) && (
          <a class="button primary" href={batchAddress(job)} download>
            <Download size={16} />
            Download
          </a>
        )}
      </JobProgress>
    </div>
  );
}
