import { infiniteQueryOptions, queryOptions } from "@tanstack/preact-query";
import { api, messages, PAGED, reply, type Schemas } from "./client";
import { refresh, within } from "./collections";
import { allOutcomes, finished, started } from "./jobs";
import type { PendingTag, Tag } from "./types";

const SUGGESTIONS = 5;

function of(collection: string) {
  return { params: { path: { collection } } };
}

export function vocabularyQuery(collection: string) {
  return queryOptions({
    queryKey: [...within(collection), "vocabulary"],
    queryFn: async () => {
      const call = api.GET("/v1/collections/{collection}/tags", {
        ...of(collection),
        parseAs: "stream",
      });
      const all: Tag[] = [];
      for await (const { tags } of messages<Schemas["ListTagsResponse"]>(call)) all.push(...tags);
      return all;
    },
  });
}

type Edit = Schemas["VocabularyEdit"] extends `VOCABULARY_EDIT_${infer Name}` ? Name : never;

/** Makes an edit, and counts the items that it changed. */
export async function editVocabulary(collection: string, edit: Edit, tags: string[], target = "") {
  const body = { edit: `VOCABULARY_EDIT_${edit}` as const, tags, target };
  const call = api.PATCH("/v1/collections/{collection}/tags", { ...of(collection), body });
  const { count } = await reply(call);
  await refresh(collection);
  return count;
}

/** An id and a tag for each tag that an item carries. */
export async function exportTags(collection: string): Promise<string[][]> {
  const call = api.GET("/v1/collections/{collection}/tags/export", {
    ...of(collection),
    parseAs: "stream",
  });
  const rows = [];
  for await (const { items } of messages<Schemas["ExportTagsResponse"]>(call)) {
    for (const { id, tags, confidences } of items) {
      rows.push(...tags.filter((_, at) => confidences[at]).map((tag) => [id, tag]));
    }
  }
  return rows;
}

export function modelsQuery(collection: string) {
  return queryOptions({
    queryKey: [...within(collection), "models"],
    queryFn: async () =>
      (await reply(api.GET("/v1/collections/{collection}/tag-models", of(collection)))).models,
  });
}

export function trainTags(collection: string) {
  return started(
    api.POST("/v1/collections/{collection}/tag-models", { ...of(collection), body: {} }),
  );
}

export function activateModel(collection: string, version: number) {
  return api.POST("/v1/collections/{collection}/tag-models/activate", {
    ...of(collection),
    body: { version },
  });
}

export function suggestionsQuery(collection: string, item: string) {
  const options = { ...of(collection), body: { example: { item }, limit: SUGGESTIONS } };
  return queryOptions({
    queryKey: [...within(collection), "suggestions", item],
    queryFn: async () =>
      (await reply(api.POST("/v1/collections/{collection}/tags/suggest", options))).suggestions,
  });
}

export function completeTags(collection: string, body: Schemas["CompleteTagsRequest"]) {
  const options = { ...of(collection), body };
  return started(api.POST("/v1/collections/{collection}/tags/complete", options));
}

export async function findDoubts(collection: string): Promise<PendingTag[]> {
  const options = { ...of(collection), body: {} };
  const job = await finished(api.POST("/v1/collections/{collection}/tags/find-doubtful", options));
  return (await allOutcomes(job.id)).map(({ id, tag, confidence }) => {
    return { id, tag, confidence, job: "" };
  });
}

/** It holds still while it is worked through, and starts afresh with another `lastJob`. */
export function reviewQueueQuery(collection: string, tag: string, lastJob?: string) {
  return infiniteQueryOptions({
    queryKey: ["queue", collection, tag, lastJob],
    queryFn: ({ pageParam }) => {
      const params = { path: { collection }, query: { tag, page_token: pageParam } };
      return reply(api.GET("/v1/collections/{collection}/tags/review", { params }));
    },
    ...PAGED,
    select: ({ pages }) => {
      const cards = pages.flatMap((page) => page.pending);
      return {
        cards,
        total: pages.at(-1)?.next_page_token ? (pages[0]?.total ?? 0) : cards.length,
      };
    },
    staleTime: "static",
    gcTime: 0,
  });
}

function review(collection: string, body: Schemas["ReviewTagsRequest"]) {
  return api.POST("/v1/collections/{collection}/tags/review", { ...of(collection), body });
}

export function reviewTag(collection: string, { id, tag }: PendingTag, accepted: boolean) {
  return review(collection, { verdicts: [{ id, tag, accepted }] });
}

export function reopenTag(collection: string, pending: PendingTag) {
  return review(collection, { reopen: [pending] });
}
