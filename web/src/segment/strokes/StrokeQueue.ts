/**
 * A segmenter's strokes and undos on their way to the server.
 *
 * They go one at a time, and each stays until its receipt has come, so none is lost or overtaken.
 * Each keeps its request id, so sending it again is safe even if only the receipt was lost.
 */

import { bytesToHex, randomBytes } from "@noble/hashes/utils.js";
import { batch, signal } from "@preact/signals";
import type { Stroke } from "./stroke";

const RETRY_MS = 3000;

export interface Change {
  id: string;
  canvas: string;
  /** Unset for an undo. */
  stroke?: Stroke;
}

export class StrokeQueue {
  readonly waiting = signal<Change[]>([]);
  /** Why the first that waits was not stored. */
  readonly failure = signal<Error | undefined>(undefined);
  /** Rises whenever the server's strokes may have changed. */
  readonly revision = signal(0);
  private sending?: Promise<void>;
  private retry?: number;

  constructor(private readonly store: (change: Change) => Promise<void>) {}

  add(canvas: string, stroke?: Stroke) {
    const id = bytesToHex(randomBytes(16));
    this.waiting.value = [...this.waiting.value, { id, canvas, stroke }];
    this.send();
  }

  /** Ends when nothing waits, or else when one has failed. */
  send(): Promise<void> {
    clearTimeout(this.retry);
    this.sending ??= this.drain().finally(() => {
      this.sending = undefined;
    });
    return this.sending;
  }

  /** For what must see every stroke, such as an export. */
  async stored() {
    await this.send();
    if (this.failure.value)
      throw new Error(`Some strokes are not saved: ${this.failure.value.message}`);
  }

  /** Gives up all that waits for a canvas, since an undo means nothing without its stroke. */
  discard(canvas: string) {
    const others = this.waiting.value.filter((each) => each.canvas !== canvas);
    if (others.length === this.waiting.value.length) return;
    batch(() => {
      this.waiting.value = others;
      this.failure.value = undefined;
      this.revision.value++;
    });
    this.send();
  }

  private async drain() {
    for (let next = this.waiting.value[0]; next; next = this.waiting.value[0]) {
      try {
        await this.store(next);
      } catch (error) {
        if (!this.waiting.value.includes(next)) continue;
        this.failure.value = error as Error;
        this.retry = setTimeout(() => this.send(), RETRY_MS);
        return;
      }
      batch(() => {
        this.waiting.value = this.waiting.value.filter((each) => each !== next);
        this.failure.value = undefined;
        this.revision.value++;
      });
    }
  }
}
