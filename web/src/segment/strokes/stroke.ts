import { distance, type Plane, type Point } from "../viewer/plane";

/** The server's limit on one stroke. */
export const MOST_POINTS = 10_000;

export interface Stroke {
  canvas: string;
  plane: Plane;
  /** The columns and rows of pixels. */
  points: Point[];
  radius: number;
  /** 0 erases. */
  label: number;
}

/** Whether the brush came over the image. The server refuses a stroke that never did. */
export function touchesImage({ points, radius, plane }: Stroke): boolean {
  const centres = { left: 0, top: 0, width: plane.width - 1, height: plane.height - 1 };
  return points.some((to, index) => {
    const from = points[index - 1] ?? to;
    const steps = Math.max(1, Math.abs(to.x - from.x), Math.abs(to.y - from.y));
    for (let step = 1; step <= steps; step++) {
      const between = (a: number, b: number) => a + ((b - a) * step) / steps;
      const point = { x: between(from.x, to.x), y: between(from.y, to.y) };
      if (distance(point, centres) <= Math.max(0, radius - 1)) return true;
    }
    return false;
  });
}
