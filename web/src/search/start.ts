import { useMutation } from "@tanstack/preact-query";
import { upload } from "../api/items";
import { startSession } from "../api/sessions";
import type { Collection, Example } from "../api/types";
import { currentConditions, spellConditions, toFilter } from "../filters/conditions";
import { go, link } from "../shell/route";

/** What the pictures that began this tab's searches looked like. The server keeps only features. */
export const startingPictures = new Map<string, ImageBitmap>();

export interface Start extends Example {
  file?: File;
  picture?: ImageBitmap;
}

/** Starts a search within the filter in force, and shows it. */
export async function startSearch({ name }: Collection, { file, picture, ...example }: Start) {
  const conditions = currentConditions();
  if (file) example.image = { upload: await upload(name, file) };
  const { id } = await startSession(name, example, toFilter(conditions));
  if (picture) startingPictures.set(id, picture);
  go(link(["search", name, id], { where: spellConditions(conditions) }));
}

export function useStartSearch(collection: Collection) {
  return useMutation({
    mutationFn: (start: Start) => startSearch(collection, start),
  });
}
