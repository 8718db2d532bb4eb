import type { TargetedPointerEvent } from "preact";
import { useRef } from "preact/hooks";
import { Bitmap } from "./Bitmap";

/** Edges, as shares of an image's width and height. */
export interface Region {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const WHOLE: Region = { left: 0, top: 0, right: 1, bottom: 1 };
const MIDDLE: Region = { left: 0.25, top: 0.25, right: 0.75, bottom: 0.75 };
const SMALLEST = 0.02;
const STEP = 0.025;
const MOVES: Record<string, [number, number]> = {
  ArrowLeft: [-STEP, 0],
  ArrowRight: [STEP, 0],
  ArrowUp: [0, -STEP],
  ArrowDown: [0, STEP],
};

type Point = [x: number, y: number];

function between([x1, y1]: Point, [x2, y2]: Point): Region | undefined {
  const left = Math.max(0, Math.min(x1, x2));
  const top = Math.max(0, Math.min(y1, y2));
  const right = Math.min(1, Math.max(x1, x2));
  const bottom = Math.min(1, Math.max(y1, y2));
  const visible = right - left >= SMALLEST && bottom - top >= SMALLEST;
  return visible ? { left, top, right, bottom } : undefined;
}

function pointOf({ clientX, clientY, currentTarget }: TargetedPointerEvent<HTMLElement>): Point {
  const { left, top, width, height } = currentTarget.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

interface Props {
  bitmap: ImageBitmap;
  region?: Region;
  onChange: (region?: Region) => void;
}

export function BoxEditor({ bitmap, region, onChange }: Props) {
  const anchor = useRef<Point>([0, 0]);
  const nudge = (event: KeyboardEvent) => {
    const move = MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    if (!region) return onChange(MIDDLE);
    const [x, y] = move;
    const { left, top, right, bottom } = region;
    const corner: Point = event.shiftKey ? [left, top] : [left + x, top + y];
    onChange(between(corner, [right + x, bottom + y]) ?? region);
  };
  const ratio = bitmap.width / bitmap.height;
  return (
    <div class="box-stage">
      <button
        type="button"
        class="box-editor"
        aria-label="The image. Arrow keys place a box on it"
        style={{ width: `min(100%, ${ratio * 56}dvh)`, aspectRatio: `${ratio}` }}
        onKeyDown={nudge}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          anchor.current = pointOf(event);
        }}
        onPointerMove={(event) => {
          if (event.currentTarget.hasPointerCapture(event.pointerId)) {
            onChange(between(anchor.current, pointOf(event)));
          }
        }}
      >
        <Bitmap bitmap={bitmap} />
        {region && (
          <span
            style={{
              left: `${100 * region.left}%`,
              top: `${100 * region.top}%`,
              right: `${100 * (1 - region.right)}%`,
              bottom: `${100 * (1 - region.bottom)}%`,
            }}
          />
        )}
      </button>
    </div>
  );
}
