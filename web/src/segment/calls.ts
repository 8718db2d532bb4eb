/** The calls that the Segment screen makes. */

import { queryOptions } from "@tanstack/preact-query";
import { cache } from "../api/cache";
import { ApiError, allPages, api, rawBody, reply, type Schemas } from "../api/client";
import { number } from "../ui/wording";
import type { Change } from "./strokes/StrokeQueue";

export type Canvas = Schemas["Canvas"];
export type ClassStyle = Schemas["ClassStyle"];
export type Segmenter = Schemas["Segmenter"];
export type Tile = Omit<Schemas["Tile"], "pixels"> & { pixels: Uint8Array };
export type TileRequest = Schemas["GetTileRequest"];

export const segmentersQuery = queryOptions({
  queryKey: ["segmenters"],
  queryFn: async () => {
    const pages = await allPages((query) => api.GET("/v1/segmenters", { params: { query } }));
    return pages.flatMap((page) => page.segmenters);
  },
  gcTime: 0,
});

export function segmenterQuery(segmenter: string) {
  return queryOptions({
    queryKey: ["segmenter", segmenter],
    queryFn: () =>
      reply(api.GET("/v1/segmenters/{segmenter}", { params: { path: { segmenter } } })),
    gcTime: 0,
  });
}

export function canvasesQuery(segmenter: string) {
  return queryOptions({
    queryKey: ["segmenter", segmenter, "canvases"],
    queryFn: async () => {
      const pages = await allPages((query) =>
        api.GET("/v1/segmenters/{segmenter}/canvases", { params: { path: { segmenter }, query } }),
      );
      return pages.flatMap((page) => page.canvases);
    },
  });
}

export async function createSegmenter(segmenter: string, features: Schemas["FeatureOptionsInput"]) {
  await api.POST("/v1/segmenters", { body: { segmenter, features } });
}

export async function importSegmenter(segmenter: string, file: File) {
  await api.POST("/v1/segmenters", { body: { segmenter, model: await upload("", file) } });
}

/** Gives the styles of all classes. */
export async function restyle(segmenter: string, classes: ClassStyle[]): Promise<ClassStyle[]> {
  const options = { params: { path: { segmenter } }, body: { classes } };
  return (await reply(api.PATCH("/v1/segmenters/{segmenter}", options))).classes;
}

export async function deleteSegmenter(segmenter: string) {
  await api.DELETE("/v1/segmenters/{segmenter}", { params: { path: { segmenter } } });
  changeCanvases(segmenter, () => []);
}

async function upload(segmenter: string, file: File): Promise<Schemas["File"]> {
  const options = { params: { query: { segmenter } }, ...rawBody(file) };
  const stored = await reply(api.POST("/v1/segmenter-uploads", options));
  return { name: file.name, upload: stored.upload };
}

/** An `Error` that is no `ApiError` is the fault of a file. */
export async function uploadFiles({ name, max_file_bytes }: Segmenter, files: File[]) {
  const uploads = [];
  for (const file of files) {
    if (!file.size) throw new Error("the file is empty");
    if (file.size > max_file_bytes) {
      throw new Error(`it is over this server's limit of ${number(max_file_bytes)} bytes`);
    }
    // A file that has gone would otherwise look like a server that has.
    await file.slice(0, 1).arrayBuffer();
    uploads.push(await upload(name, file));
  }
  return uploads;
}

export async function addImage(segmenter: string, canvas: string, image: Schemas["ImageFiles"]) {
  const options = { params: { path: { segmenter } }, body: { canvas, image } };
  const added = await reply(api.POST("/v1/segmenters/{segmenter}/canvases", options));
  changeCanvases(segmenter, (all) =>
    all.some(({ name }) => name === canvas) ? all : [...all, added],
  );
  return added;
}

export async function deleteCanvas(segmenter: string, canvas: string) {
  const params = { path: { segmenter, canvas } };
  await api.DELETE("/v1/segmenters/{segmenter}/canvases/{canvas}", { params });
  changeCanvases(segmenter, (all) => all.filter(({ name }) => name !== canvas));
}

function changeCanvases(segmenter: string, change: (all: Canvas[]) => Canvas[]) {
  cache.setQueryData(canvasesQuery(segmenter).queryKey, (all) => all && change(all));
}

export function strokesOn(segmenter: string, canvas: string): number {
  const all = cache.getQueryData(canvasesQuery(segmenter).queryKey);
  return all?.find(({ name }) => name === canvas)?.strokes ?? 0;
}

export async function storeChange(segmenter: string, { id, canvas, stroke }: Change) {
  // The whole reply is the receipt.
  const options = { params: { path: { segmenter, canvas } }, parseAs: "text" } as const;
  if (stroke) {
    const { points, radius, label, plane } = stroke;
    const painted = { polyline: { points, radius, label }, at: plane.at, erase: label === 0 };
    const body = { request_id: id, stroke: painted };
    await api.POST("/v1/segmenters/{segmenter}/canvases/{canvas}/strokes", { ...options, body });
  } else {
    const body = { request_id: id };
    await api
      .POST("/v1/segmenters/{segmenter}/canvases/{canvas}/undo", { ...options, body })
      .catch((error) => {
        // Another page has taken back the last stroke already.
        if (!(error instanceof ApiError && error.reason === "FAILED_PRECONDITION")) throw error;
      });
  }
  const counted = (each: Canvas) => ({ ...each, strokes: each.strokes + (stroke ? 1 : -1) });
  changeCanvases(segmenter, (all) =>
    all.map((each) => (each.name === canvas ? counted(each) : each)),
  );
}

export async function fetchTile(
  segmenter: string,
  canvas: string,
  body: TileRequest,
): Promise<Tile> {
  const options = { params: { path: { segmenter, canvas } }, body };
  const tile = await reply(api.POST("/v1/segmenters/{segmenter}/canvases/{canvas}/tile", options));
  return { ...tile, pixels: fromBase64(tile.pixels) };
}

function fromBase64(text: string): Uint8Array {
  // Browsers have this since 2025, and it is many times faster.
  const { fromBase64: native } = Uint8Array as { fromBase64?: (text: string) => Uint8Array };
  if (native) return native(text);
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}
