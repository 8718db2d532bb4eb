/** Sending a folder's images to a batch, which goes on whatever screen is shown. */

import { cache } from "../../api/cache";
import { ApiError } from "../../api/client";
import { giveUp, passes } from "../../jobs/feeding";
import { toastError } from "../../ui/toasts";
import { type Segmenter, uploadFiles } from "../calls";
import type { Source } from "../images/sources";
import { addToBatch, type ResultOptions, startBatch } from "./calls";

const IMAGES_AHEAD = 32;

const sending = new Set<string>();

addEventListener("beforeunload", (event) => sending.size && event.preventDefault());

/** Ends once the job has started. */
export async function runBatch(
  segmenter: Segmenter,
  sources: Source[],
  results: ResultOptions,
  axes: string,
) {
  const { id } = await startBatch(segmenter.name, {
    results,
    layout: { axes },
    total: sources.length,
  });
  sending.add(id);
  send(id, segmenter, sources)
    .catch((error) => giveUp(id, error))
    .catch(toastError)
    .finally(() => sending.delete(id));
  await cache.invalidateQueries({ queryKey: ["jobs"] });
}

async function send(job: string, segmenter: Segmenter, sources: Source[]) {
  for (const [sent, { id, files }] of sources.entries()) {
    if (!(await passes(job, sent - IMAGES_AHEAD))) return;
    const content = await uploadFiles(segmenter, files).then(
      (uploads) => ({ files: uploads }),
      (error) => {
        if (error instanceof ApiError) throw error;
        return { failure: `${id}: ${error.message}` };
      },
    );
    await addToBatch(job, { id, ...content }, sent === sources.length - 1);
  }
}
