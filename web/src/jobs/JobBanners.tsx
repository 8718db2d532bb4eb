import { useQuery } from "@tanstack/preact-query";
import { X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { refresh } from "../api/collections";
import { hasEnded, jobsQuery, startedHere } from "../api/jobs";
import { IconButton } from "../ui/Button";
import { JobProgress } from "./JobProgress";

const REFRESH_MS = 2500;

/** A collection's running jobs, and the results of those started here, until dismissed. */
export function JobBanners({ collection }: { collection: string }) {
  const jobs = useQuery(jobsQuery(collection)).data;
  const ended = jobs?.filter(hasEnded).map(({ id }) => id);
  const [seen, setSeen] = useState<string>();
  useEffect(() => {
    if (!ended || ended.join() === seen) return;
    if (seen !== undefined) refresh(collection);
    setSeen(ended.join());
  });

  const adding = jobs?.some((job) => job.kind === "ingest" && !hasEnded(job));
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
