import { useQuery } from "@tanstack/preact-query";
import { hasEnded, jobsQuery } from "../api/jobs";

export function useRunning(collection: string, kind: string): boolean {
  return !!useQuery(jobsQuery(collection)).data?.some((job) => job.kind === kind && !hasEnded(job));
}
