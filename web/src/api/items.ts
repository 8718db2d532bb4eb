import { queryOptions } from "@tanstack/preact-query";
import { metadataFields } from "../items/metadata";
import { api, messages, rawBody, reply, type Schemas } from "./client";
import { within } from "./collections";
import { started } from "./jobs";
import type { IngestFile, Item } from "./types";

export type Filter = Record<string, unknown>;

export const ITEMS_PER_PAGE = 120;
const COVERS = 3;
const FACETS = 500;
// Dragging a scroll bar passes many pages, which are not worth asking for.
const SETTLE_MS = 60;

function spell(filter?: Filter) {
  return filter && JSON.stringify(filter);
}

export function imageAddress(collection: string, id: string, original = false): string {
  const query = new URLSearchParams(original ? { id, original: "true" } : { id });
  return `v1/collections/${encodeURIComponent(collection)}/image?${query}`;
}

export function getPreview(collection: string, id: string): Promise<Blob> {
  const params = { path: { collection }, query: { id } };
  return reply(api.GET("/v1/collections/{collection}/image", { params, parseAs: "blob" }));
}

export function countQuery(collection: string, filter?: Filter) {
  const params = { path: { collection }, query: { filter: spell(filter) } };
  return queryOptions({
    queryKey: [...within(collection), "count", filter],
    queryFn: async () =>
      (await reply(api.GET("/v1/collections/{collection}/items/count", { params }))).count,
  });
}

async function listItems(collection: string, count: number, skip = 0, filter?: Filter) {
  const items: Item[] = [];
  // A page of large items is shorter than was asked for.
  for (let more = true; more && items.length < count; ) {
    const query = {
      filter: spell(filter),
      page_size: count - items.length,
      skip: skip + items.length,
    };
    const params = { path: { collection }, query };
    const page = await reply(api.GET("/v1/collections/{collection}/items", { params }));
    items.push(...(page.items?.items ?? []));
    more = !!page.next_page_token;
  }
  return items;
}

export function itemPageQuery(collection: string, filter: Filter | undefined, page: number) {
  return queryOptions({
    queryKey: [...within(collection), "page", filter, page],
    queryFn: async ({ signal }) => {
      if (page) await new Promise((resume) => setTimeout(resume, SETTLE_MS));
      signal.throwIfAborted();
      return listItems(collection, ITEMS_PER_PAGE, page * ITEMS_PER_PAGE, filter);
    },
    gcTime: 30_000,
  });
}

export function coverQuery(collection: string) {
  return queryOptions({
    queryKey: [...within(collection), "covers"],
    queryFn: () => listItems(collection, COVERS),
  });
}

/** The metadata fields of the first items, which stand for the collection's. */
export function fieldsQuery(collection: string) {
  return queryOptions({
    queryKey: [...within(collection), "fields"],
    queryFn: async () => {
      const items = await listItems(collection, 1000);
      const paths = items.flatMap(({ metadata }) => metadataFields(metadata).map(([path]) => path));
      return [...new Set(paths)].filter((path) => path !== "tags").sort();
    },
  });
}

export function facetsQuery(collection: string, field: string, filter?: Filter) {
  const params = { path: { collection }, query: { field, filter: spell(filter), limit: FACETS } };
  return queryOptions({
    queryKey: [...within(collection), "facets", field, filter],
    queryFn: async () => {
      const { values } = await reply(api.GET("/v1/collections/{collection}/facets", { params }));
      return values.map(({ value, count }) => ({ value: String(value), count }));
    },
  });
}

/** Those of the items that exist. */
export async function getItems(collection: string, ids: string[]): Promise<Item[]> {
  const call = api.POST("/v1/collections/{collection}/items/get", {
    params: { path: { collection } },
    body: { ids, missing_ok: true },
    parseAs: "stream",
  });
  const found = [];
  for await (const { items } of messages<Schemas["Items"]>(call)) found.push(...items);
  return found;
}

export function itemsQuery(collection: string, ids: string[]) {
  return queryOptions({
    queryKey: [...within(collection), "items", ids],
    queryFn: () => getItems(collection, ids),
  });
}

export function changeTags(
  collection: string,
  id: string,
  tags: { add?: string; remove?: string },
) {
  return api.PATCH("/v1/collections/{collection}/items", {
    params: { path: { collection } },
    body: {
      ids: [id],
      add_tags: tags.add ? [tags.add] : [],
      remove_tags: tags.remove ? [tags.remove] : [],
    },
  });
}

export function deleteItem(collection: string, id: string) {
  const params = { path: { collection } };
  return api.POST("/v1/collections/{collection}/items/delete", { params, body: { ids: [id] } });
}

export function upload(collection: string, file: Blob) {
  const params = { path: { collection } };
  return reply(api.POST("/v1/collections/{collection}/uploads", { params, ...rawBody(file) }));
}

export function startIngest(collection: string, source: string, total: number) {
  const params = { path: { collection } };
  return started(
    api.POST("/v1/collections/{collection}/ingests", { params, body: { source, total } }),
  );
}

export function addFiles(job: string, files: IngestFile[], last: boolean) {
  return api.POST("/v1/jobs/{job}/files", { params: { path: { job } }, body: { files, last } });
}
