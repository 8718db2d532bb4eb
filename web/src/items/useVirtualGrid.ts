/** Which cells of a grid are in view, and where to draw them. */

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

const GAP = 6;
const SPARE_ROWS = 3;
const STRIDE = 160;
// Browsers cannot lay out a much taller box, so a longer grid moves faster than its scroll bar.
const TALLEST = 8_000_000;

export function useVirtualGrid(
  scroller: RefObject<HTMLElement | null>,
  count: number,
  aspect: number,
) {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  const [scrolled, setScrolled] = useState(0);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box) return;
    const resizes = new ResizeObserver(() => {
      setWidth(box.firstElementChild?.clientWidth ?? 0);
      setHeight(box.clientHeight);
    });
    resizes.observe(box);
    box.addEventListener("scroll", () => {
      // Where the grid keeps pace with its scroll bar, the spare rows cover a short scroll.
      const stride = box.scrollHeight < TALLEST ? STRIDE : 1;
      setScrolled(Math.round(box.scrollTop / stride) * stride);
    });
    return () => resizes.disconnect();
  }, [scroller]);

  const columns = Math.max(3, Math.round(width / 176));
  const pitch = ((width + GAP) / columns - GAP) / aspect + GAP;
  const whole = Math.ceil(count / columns) * pitch;
  const speed = whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
  const top = Math.min(scrolled * speed, whole);
  const firstRow = Math.max(0, Math.floor(top / pitch) - SPARE_ROWS);
  const endRow = Math.ceil((top + height) / pitch) + SPARE_ROWS;
  return {
    start: Math.min(count, firstRow * columns),
    end: width ? Math.min(count, endRow * columns) : 0,
    spacer: { height: `${Math.min(whole, TALLEST)}px` },
    cells: {
      "--aspect": aspect,
      gap: `${GAP}px`,
      gridTemplateColumns: `repeat(${columns}, 1fr)`,
      translate: `0 ${scrolled - top + firstRow * pitch}px`,
    },
    reveal(index: number) {
      const y = Math.floor(index / columns) * pitch;
      if (y < top || y + pitch > top + height) scroller.current?.scrollTo({ top: y / speed });
    },
  };
}
