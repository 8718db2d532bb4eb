import { signal } from "@preact/signals";
import { infiniteQueryOptions, queryOptions } from "@tanstack/preact-query";
import { cache } from "./cache";
import { allPages, api, messages, PAGED, reply, type Schemas } from "./client";
import type { Job } from "./types";

// Lists and banners ask again, since a browser keeps only six connections to a server.
const BUSY_MS = 500;
const IDLE_MS = 5000;
const LISTED = 60;

/** The ids of the jobs whose results this tab has yet to show. */
export const startedHere = signal<string[]>([]);

export function hasEnded({ state }: Job): boolean {
  return state !== "JOB_STATE_QUEUED" && state !== "JOB_STATE_RUNNING";
}

/** A job that only previews tags reports them too. */
export function wroteTags(job: Job): boolean {
  return hasEnded(job) && !!job.counts.tagged && job.metrics.tags_written !== 0;
}

export function getJob(job: string) {
  return reply(api.GET("/v1/jobs/{job}", { params: { path: { job } } }));
}

/** A collection's latest jobs. */
export function jobsQuery(collection: string) {
  const params = { query: { collection, page_size: LISTED } };
  return queryOptions({
    queryKey: ["jobs", "of", collection],
    queryFn: async () => (await reply(api.GET("/v1/jobs", { params }))).jobs,
    refetchInterval: ({ state }) => (state.data?.every(hasEnded) === false ? BUSY_MS : IDLE_MS),
    gcTime: 0,
  });
}

/** Gives the job that a call starts a banner, in the place of those that have ended. */
export async function started(call: Promise<{ data?: Job }>): Promise<Job> {
  const job = await reply(call);
  const known = cache.getQueryData(jobsQuery(job.collection).queryKey) ?? [];
  const stale = known.filter((each) => hasEnded(each) && !each.counts.failed).map(({ id }) => id);
  startedHere.value = [...startedHere.value.filter((id) => !stale.includes(id)), job.id];
  await cache.invalidateQueries({ queryKey: ["jobs"] });
  return job;
}

/** Waits for the job that a call starts, and throws unless it succeeds. */
export async function finished(call: Promise<{ data?: Job }>): Promise<Job> {
  let job = await reply(call);
  const params = { path: { job: job.id } };
  const watch = api.GET("/v1/jobs/{job}/watch", { params, parseAs: "stream" });
  for await (const update of messages<Job>(watch)) job = update;
  if (job.state !== "JOB_STATE_SUCCEEDED") throw new Error(job.error || "The job was stopped.");
  return job;
}

export async function cancelJob(job: string) {
  await api.POST("/v1/jobs/{job}/cancel", { params: { path: { job } }, body: {} });
  await cache.invalidateQueries({ queryKey: ["jobs"] });
}

export async function revertTags(job: string): Promise<number> {
  const params = { path: { job } };
  const { count } = await reply(api.POST("/v1/jobs/{job}/revert-tags", { params, body: {} }));
  cache.resetQueries({ queryKey: ["queue"] });
  return count;
}

export async function allOutcomes(job: string) {
  const pages = await allPages((query) =>
    api.GET("/v1/jobs/{job}/outcomes", { params: { path: { job }, query } }),
  );
  return pages.flatMap((page) => page.outcomes);
}

export function outcomesQuery(job: string, status: Schemas["OutcomeStatus"]) {
  return infiniteQueryOptions({
    queryKey: ["outcomes", job, status],
    queryFn: ({ pageParam }) => {
      const params = { path: { job }, query: { status, page_token: pageParam } };
      return reply(api.GET("/v1/jobs/{job}/outcomes", { params }));
    },
    ...PAGED,
    select: ({ pages }) => pages.flatMap((page) => page.outcomes),
  });
}
