import { useQuery } from "@tanstack/preact-query";
import { X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { refresh } from "../api/collections";
import { hasEnded, jobsQuery, startedHere } from "../api/jobs";
import { IconButton } from "../ui/Button";
import { JobProgress } from "./JobProgress";
import { useRunning } from "./useRunning";

const REFRESH_MS = 2500;

/** A collection's running jobs, and the results of those started here, until dismissed. */
export function JobBanners({ collection }: { collection: string }) {
  const jobs = useQuery(jobsQuery(collection)).data;
  const ended = jobs
    ?.filter(hasEnded)
    .map(({ id }) => id)
    .join();
  const seen = useRef(ended);
  useEffect(() => {
    if (seen.current !== ended) refresh(collection);
    seen.current = ended;
  }, [ended, collection]);

  const adding = useRunning(collection, "ingest");
  useEffect(() => {
    if (!adding) return;
    const timer = setInterval(() => refresh(collection), REFRESH_MS);
    return () => clearInterval(timer);
  }, [adding, collection]);

  const dismiss = (id: string) => {
    startedHere.value = startedHere.value.filter((each) => each !== id);
  };
  return (
    <>
      {jobs
        ?.filter((job) => !hasEnded(job) || startedHere.value.includes(job.id))
        .map((job) => (
          <div key={job.id} class="job-banner">
            <JobProgress job={job}>
              {hasEnded(job) && (
                <IconButton icon={X} label="Dismiss" onClick={() => dismiss(job.id)} />
              )}
            </JobProgress>
          </div>
        ))}
    </>
  );
}
