import { queryOptions } from "@tanstack/preact-query";
import { cache } from "./cache";
import { allPages, api, reply } from "./client";

/** The start of the key of each query that a write to the collection may outdate. */
export function within(collection: string) {
  return ["collection", collection];
}

export function refresh(collection: string) {
  return cache.invalidateQueries({ queryKey: within(collection) });
}

export const collectionsQuery = queryOptions({
  queryKey: ["collections"],
  queryFn: async () => {
    const pages = await allPages((query) => api.GET("/v1/collections", { params: { query } }));
    return pages.flatMap((page) => page.collections);
  },
});

export const encodersQuery = queryOptions({
  queryKey: ["encoders"],
  queryFn: async () => {
    const pages = await allPages((query) => api.GET("/v1/encoders", { params: { query } }));
    return pages.flatMap((page) => page.encoders);
  },
});

export async function createCollection(collection: string, encoder: string, originals: boolean) {
  const keep = originals ? "KEEP_ORIGINAL" : "KEEP_PREVIEW";
  const created = await reply(api.POST("/v1/collections", { body: { collection, encoder, keep } }));
  cache.removeQueries({ queryKey: within(collection) });
  await cache.invalidateQueries(collectionsQuery);
  return created;
}

export async function deleteCollection(collection: string) {
  await api.DELETE("/v1/collections/{collection}", { params: { path: { collection } } });
  cache.setQueryData(collectionsQuery.queryKey, (all) =>
    all?.filter(({ name }) => name !== collection),
  );
}
