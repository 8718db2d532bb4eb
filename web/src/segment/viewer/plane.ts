/** Which pixels of an image are on screen: one plane of one time point. */

import type { Canvas } from "../calls";

export type Axis = "T" | "Z" | "Y" | "X";
/** The axis that a plane lies across. */
export type Across = Exclude<Axis, "T">;
export type Position = Record<Axis, number>;

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Box extends Size {
  left: number;
  top: number;
}

export interface Plane extends Size {
  across: Across;
  /** As the server takes it. */
  at: Record<string, number>;
  /** Equal for equal planes. */
  key: string;
  /** The shape of a pixel. Its shorter side is 1. */
  pixel: Size;
}

/** The axes of a plane's columns and rows. */
export const SIDES = { Z: ["X", "Y"], Y: ["X", "Z"], X: ["Y", "Z"] } as const;

export function lengthAlong(canvas: Canvas, axis: Axis): number {
  return canvas.shape[canvas.axes.indexOf(axis)] ?? 1;
}

export function spacingAlong(canvas: Canvas, axis: Axis): number {
  return canvas.spacing[canvas.axes.replace("T", "").indexOf(axis)] ?? 1;
}

export function middleOf(canvas: Canvas): Position {
  const half = (axis: Axis) => Math.floor(lengthAlong(canvas, axis) / 2);
  return { T: 0, Z: half("Z"), Y: half("Y"), X: half("X") };
}

export function planeOf(canvas: Canvas, across: Across, position: Position): Plane {
  const [columns, rows] = SIDES[across];
  const spacing = (axis: Axis) => spacingAlong(canvas, axis);
  const shorter = Math.min(spacing(columns), spacing(rows));
  const at = { t: position.T, [across.toLowerCase()]: position[across] };
  return {
    across,
    at,
    key: JSON.stringify(at),
    width: lengthAlong(canvas, columns),
    height: lengthAlong(canvas, rows),
    pixel: { width: spacing(columns) / shorter, height: spacing(rows) / shorter },
  };
}

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/** 0 for a point inside the box. */
export function distance({ x, y }: Point, box: Box): number {
  return Math.hypot(
    x - clamp(x, box.left, box.left + box.width),
    y - clamp(y, box.top, box.top + box.height),
  );
}
