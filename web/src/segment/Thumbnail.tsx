import { useQuery } from "@tanstack/preact-query";
import { useEffect, useRef, useState } from "preact/hooks";
import { type Canvas, fetchTile } from "./calls";
import { GREY } from "./viewer/pictures";
import { middleOf, planeOf } from "./viewer/plane";

const SIDE = 256;

/** A canvas's middle slice, fetched once it has scrolled into view. */
export function Thumbnail({ segmenter, canvas }: { segmenter: string; canvas: Canvas }) {
  const element = useRef<HTMLCanvasElement>(null);
  const [seen, setSeen] = useState(false);
  const { at, width, height } = planeOf(canvas, "Z", middleOf(canvas));
  const step = Math.ceil(Math.max(width, height) / SIDE);
  const tile = useQuery({
    queryKey: ["segmenter", segmenter, "thumbnail", canvas.name],
    queryFn: () => fetchTile(segmenter, canvas.name, { at, step }),
    structuralSharing: false,
    gcTime: 0,
    enabled: seen,
  }).data;
  useEffect(() => {
    const watching = new IntersectionObserver((entries) => {
      if (entries.some((each) => each.isIntersecting)) setSeen(true);
    });
    watching.observe(element.current as Element);
    return () => watching.disconnect();
  }, []);
  useEffect(() => {
    if (tile) element.current?.getContext("2d")?.drawImage(GREY.picture(tile), 0, 0);
  }, [tile]);
  return (
    <canvas ref={element} class="segment-thumbnail" width={tile?.width} height={tile?.height} />
  );
}
