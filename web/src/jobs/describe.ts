import { hasEnded, wroteTags } from "../api/jobs";
import type { Job } from "../api/types";
import { number, percent } from "../ui/wording";

const TITLES: Record<string, string> = {
  ingest: "Adding images",
  apply: "Tagging from a search",
  train_tags: "Learning the tags",
  complete_tags: "Suggesting tags",
  find_doubtful_tags: "Looking for wrong tags",
  spread_labels: "Spreading labels",
  train_classifier: "Training a classifier",
  change_encoder: "Changing the encoder",
  purge_features: "Removing old vectors",
  segment: "Segmenting images",
};

const ENDINGS: Partial<Record<Job["state"], string>> = {
  JOB_STATE_SUCCEEDED: "Done",
  JOB_STATE_FAILED: "Failed",
  JOB_STATE_CANCELLED: "Stopped",
};

export function jobTitle(job: Job): string {
  return TITLES[job.kind] ?? job.kind;
}

export function jobStatus(job: Job): string {
  const { done, total } = job;
  if (job.state === "JOB_STATE_QUEUED") return "Waiting to start";
  if (!hasEnded(job)) {
    if (!total) return "Working";
    const ofFiles = job.kind === "ingest" || job.kind === "segment";
    return ofFiles ? `${number(done)} of ${number(total)}` : percent(done / total);
  }
  if (job.counts.tagged && !wroteTags(job)) return "Only a preview";
  const counts = Object.entries(job.counts)
    .sort()
    .map(([status, count]) => `${number(count)} ${status}`);
  return [ENDINGS[job.state], ...counts].join(" · ");
}
