/** What the page holds about a segmenter. It outlives the screen, so that no stroke is dropped. */

import { batch, signal } from "@preact/signals";
import { route } from "../shell/route";
import { toastError } from "../ui/toasts";
import { Classes } from "./Classes";
import { type Segmenter, storeChange, strokesOn } from "./calls";
import { type Change, StrokeQueue } from "./strokes/StrokeQueue";
import type { Stroke } from "./strokes/stroke";

export type Tool = "brush" | "eraser" | "hand";
export type Overlay = "mask" | "uncertainty" | "none";

export class Studio {
  readonly tool = signal<Tool>("brush");
  readonly overlay = signal<Overlay>("mask");
  readonly opacity = signal(0.4);
  readonly showsStrokes = signal(true);
  readonly classes: Classes;
  readonly queue = new StrokeQueue((change) => this.store(change));
  /** The axes that the user last gave for a file that named none. */
  axes = "";
  /** The strokes made on this page. The server keeps none that are undone. */
  private done: Stroke[] = [];
  private readonly undone = signal<Stroke[]>([]);

  constructor(readonly segmenter: Segmenter) {
    this.classes = new Classes(segmenter.name, segmenter.classes);
  }

  /** Takes up the brush, in this class. */
  choose(label: number | undefined) {
    if (label === undefined) return;
    this.classes.chosenLabel.value = label;
    this.tool.value = "brush";
  }

  paint(stroke: Stroke) {
    this.classes.noticeUsed(this.classes.all.value.filter(({ label }) => label === stroke.label));
    this.undone.value = this.undone.value.filter(({ canvas }) => canvas !== stroke.canvas);
    this.done.push(stroke);
    this.queue.add(stroke.canvas, stroke);
  }

  /** How many a canvas will have once all that waits is stored. */
  strokesOn(canvas: string): number {
    this.queue.revision.value;
    const waiting = this.queue.waiting.value.filter((each) => each.canvas === canvas);
    const stored = strokesOn(this.segmenter.name, canvas);
    return waiting.reduce((count, { stroke }) => count + (stroke ? 1 : -1), stored);
  }

  /** Gives the stroke, if it was made on this page. */
  undo(canvas: string): Stroke | undefined {
    const stroke = this.done.findLast((each) => each.canvas === canvas);
    this.done = this.done.filter((each) => each !== stroke);
    if (stroke) this.undone.value = [...this.undone.value, stroke];
    this.queue.add(canvas);
    return stroke;
  }

  lastUndone(canvas: string): Stroke | undefined {
    return this.undone.value.findLast((each) => each.canvas === canvas);
  }

  redo(stroke: Stroke) {
    this.undone.value = this.undone.value.filter((each) => each !== stroke);
    this.done.push(stroke);
    this.queue.add(stroke.canvas, stroke);
  }

  /** Drops a canvas's strokes that are not saved. */
  discard(canvas: string) {
    this.done = this.done.filter((each) => each.canvas !== canvas);
    batch(() => {
      this.undone.value = this.undone.value.filter((each) => each.canvas !== canvas);
      this.queue.discard(canvas);
    });
  }

  /** Ends when the server has all that was done here, and fails if it cannot. */
  async saved() {
    await Promise.all([this.queue.stored(), this.classes.saved()]);
  }

  private async store(change: Change) {
    const { name } = this.segmenter;
    try {
      await storeChange(name, change);
    } catch (error) {
      const [screen, shown] = route.value.path;
      if ((screen !== "segment" || shown !== name) && !this.queue.failure.value) {
        toastError(`A stroke in ${name} is not saved: ${(error as Error).message}`);
      }
      throw error;
    }
  }
}

const studios = new Map<string, Studio>();

export function studioOf(segmenter: Segmenter): Studio {
  // A name may have been deleted and taken again.
  const key = `${segmenter.create_time} ${segmenter.name}`;
  const studio = studios.get(key) ?? new Studio(segmenter);
  studios.set(key, studio);
  return studio;
}

addEventListener("beforeunload", (event) => {
  if ([...studios.values()].some(({ queue }) => queue.waiting.value.length)) event.preventDefault();
});
