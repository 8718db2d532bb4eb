import "./jobs.css";
import { useMutation } from "@tanstack/preact-query";
import { CircleAlert, CircleCheck, CircleSlash, LoaderCircle } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { cancelJob, hasEnded } from "../api/jobs";
import type { Job } from "../api/types";
import { Button } from "../ui/Button";
import { jobStatus, jobTitle } from "./describe";
import { LeftOutDialog } from "./LeftOutDialog";

function StateIcon({ job }: { job: Job }) {
  if (!hasEnded(job)) return <LoaderCircle size={20} class="spin muted" />;
  if (job.state === "JOB_STATE_CANCELLED") return <CircleSlash size={20} class="muted" />;
  if (job.state === "JOB_STATE_FAILED") return <CircleAlert size={20} class="job-failed" />;
  if (job.counts.failed) return <CircleAlert size={20} class="job-flawed" />;
  return <CircleCheck size={20} class="job-succeeded" />;
}

/** A job's progress or result, a way to cancel it, and what it left out. */
export function JobProgress({ job, children }: { job: Job; children?: ComponentChildren }) {
  const [listing, setListing] = useState(false);
  const cancel = useMutation({ mutationFn: () => cancelJob(job.id) });
  const running = !hasEnded(job);
  return (
    <div class="job">
      <StateIcon job={job} />
      <div class="job-text">
        <p role="status">
          <strong>{jobTitle(job)}</strong> <span class="muted">{jobStatus(job)}</span>
        </p>
        {running && <progress aria-label={jobTitle(job)} value={job.done} max={job.total || 1} />}
        {job.error && <p class="job-failed">{job.error}</p>}
      </div>
      <div class="row">
        {!!(job.counts.failed || job.counts.skipped) && (
          <Button onClick={() => setListing(true)}>See what was left out</Button>
        )}
        {running && (
          <Button busy={cancel.isPending} onClick={() => cancel.mutate()}>
            Stop
          </Button>
        )}
        {children}
      </div>
      {listing && <LeftOutDialog job={job} onClose={() => setListing(false)} />}
    </div>
  );
}
