import { useQuery } from "@tanstack/preact-query";
import { encodersQuery } from "../api/collections";
import type { Collection } from "../api/types";

export const BUILT_IN = [
  {
    value: "dinov2-small",
    title: "By what they show (recommended)",
    hint: "Finds the same kinds of things and scenes. The first use downloads dinov2-small, under 100 MB.",
  },
  {
    value: "siglip2",
    title: "By what they show, and by any words",
    hint: "Also finds “red shoes on grass”, in many languages. Slower, and the first use downloads siglip2, 1.5 GB.",
  },
  {
    value: "classic",
    title: "By colour, texture and shape",
    hint: "Needs no download, but knows nothing of what things are.",
  },
] as const;

export function useReadsWords({ encoder }: Collection): boolean {
  const added = useQuery(encodersQuery).data?.find(({ name }) => name === encoder);
  return encoder === "siglip2" || !!added?.reads_text;
}
