import { useQuery } from "@tanstack/preact-query";
import { useEffect, useRef } from "preact/hooks";
import { hasEnded, jobQuery } from "../api/jobs";
import type { Job } from "../api/types";

/** A job as it stands. `onEnd` is called once it has ended, in whatever way. */
export function useJob(id: string | undefined, onEnd?: (job: Job) => void): Job | undefined {
  const job = useQuery({ ...jobQuery(id ?? ""), enabled: !!id }).data;
  const latest = useRef(onEnd);
  latest.current = onEnd;
  const ended = job && hasEnded(job) ? job : undefined;
  useEffect(() => {
    if (ended) latest.current?.(ended);
  }, [ended]);
  return job;
}
