/** The calls that make and fetch result files. */

import { queryOptions } from "@tanstack/preact-query";
import { api, reply, type Schemas } from "../../api/client";
import { hasEnded } from "../../api/jobs";
import type { Job } from "../../api/types";
import { saveFile } from "../../files/saving";

export type ResultOptions = Required<Schemas["ResultOptions"]>;

const BUSY_MS = 500;
const LISTED = 5;
const SUFFIX = /(\.ome(?=\.(t|btf))|\.nii(?=\.gz))?\.\w+$/i;

/** One file as it is, and several as a ZIP. */
export async function saveResults(
  segmenter: string,
  canvas: string,
  results: ResultOptions,
  signal: AbortSignal,
) {
  const [only, ...others] = results.files;
  const { data, response } = await api.POST("/v1/segmenters/{segmenter}/export", {
    params: { path: { segmenter } },
    body: { subject: { canvas }, results },
    headers: { Accept: others.length ? "application/zip" : "application/octet-stream" },
    parseAs: "blob",
    signal,
  });
  const kind = others.length ? "results" : only?.output?.replace("OUTPUT_", "").toLowerCase();
  // A picture comes with a type, and any other file with a name.
  const name = response.headers.get("Content-Disposition")?.match(/"(.*)"/)?.[1];
  const suffix = name?.slice(name.indexOf(".")) ?? ".png";
  saveFile(`${canvas.replace(SUFFIX, "")}_${kind}${suffix}`, data as Blob);
}

export async function saveModel(segmenter: string) {
  const options = { params: { path: { segmenter } }, parseAs: "blob" } as const;
  const model = await reply(api.GET("/v1/segmenters/{segmenter}/model", options));
  saveFile(`${segmenter}.safetensors`, model);
}

/** The latest ones. */
export function batchesQuery(segmenter: string) {
  const params = { query: { segmenter, page_size: LISTED } };
  return queryOptions({
    queryKey: ["jobs", "of segmenter", segmenter],
    queryFn: async () => (await reply(api.GET("/v1/jobs", { params }))).jobs,
    refetchInterval: ({ state }) => state.data?.every(hasEnded) === false && BUSY_MS,
    gcTime: 0,
  });
}

export function startBatch(segmenter: string, body: Schemas["StartBatchRequest"]): Promise<Job> {
  const options = { params: { path: { segmenter } }, body };
  return reply(api.POST("/v1/segmenters/{segmenter}/batches", options));
}

export async function addToBatch(job: string, image: Schemas["BatchImage"], last: boolean) {
  const options = { params: { path: { job } }, body: { images: [image], last } };
  await api.POST("/v1/jobs/{job}/images", options);
}

/** As a link, so that the browser writes a large archive straight to disk. */
export function batchAddress({ id }: Job): string {
  return `v1/jobs/${encodeURIComponent(id)}/results`;
}
