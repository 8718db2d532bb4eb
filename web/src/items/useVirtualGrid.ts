/** Which cells of a grid are in view, and where to draw them. */

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

const GAP = 6;
const SPARE_ROWS = 2;
// Browsers cannot lay out a much taller box, so a longer grid moves faster than its scroll bar.
const TALLEST = 8_000_000;

export function useVirtualGrid(
  scroller: RefObject<HTMLElement | null>,
  count: number,
  aspect: number,
) {
  const [{ width, height, scrolled }, setView] = useState({ width: 0, height: 0, scrolled: 0 });
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box) return;
    const measure = () =>
      setView({
        width: box.firstElementChild?.clientWidth ?? 0,
        height: box.clientHeight,
        scrolled: box.scrollTop,
      });
    const resizes = new ResizeObserver(measure);
    resizes.observe(box);
    box.addEventListener("scroll", measure);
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
