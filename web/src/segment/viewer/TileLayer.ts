/**
 * The tiles of one layer: which are wanted, fetching those, and keeping the recent ones.
 *
 * No request is cancelled. A few run at a time, and as each ends, the tile that is then most wanted
 * is next. So dragging a slider shows what the server can keep up with, and never floods it.
 */

import { computed, effect, signal, untracked } from "@preact/signals";
import type { Tile } from "../calls";
import type { Camera } from "./Camera";
import { type Box, distance, type Plane, type Point } from "./plane";

const KEPT_BYTES = 48 << 20;

/** What a layer should show now. */
export interface Demand {
  plane: Plane;
  /** The side of a tile, in the plane's pixels. */
  span: number;
  /** Tiles near this come first. */
  focus: Point;
  /** The most tiles to show. */
  limit?: number;
  /** A tile of another version is shown only until it has been fetched again. */
  version: string;
  fetch: (box: Box, step: number) => Promise<Tile>;
}

interface Slot {
  key: string;
  box: Box;
}

export interface Held extends Slot {
  plane: Plane;
  version: string;
  tile: Tile;
}

export class TileLayer {
  readonly error = signal<Error | undefined>(undefined);
  /** The tile that came last. */
  readonly newest = signal<Held | undefined>(undefined);
  private readonly held = new Map<string, Held>();
  private readonly fetching = new Set<string>();
  private lastShown: Held[] = [];

  /** `demand` gives nothing while the layer is hidden. */
  constructor(
    private readonly camera: Camera,
    private readonly atOnce: number,
    private readonly demand: () => Demand | undefined,
  ) {}

  private readonly wanted = computed(() => this.demand());

  private readonly onScreen = computed((): Slot[] => {
    const [demand, visible] = [this.wanted.value, this.camera.visible];
    if (!demand || visible.width <= 0 || visible.height <= 0) return [];
    const { plane, span, focus } = demand;
    const starts = (from: number, length: number) => {
      const [first, last] = [Math.floor(from / span), Math.ceil((from + length) / span)];
      return Array.from({ length: last - first }, (_, index) => (first + index) * span);
    };
    const boxes = starts(visible.top, visible.height).flatMap((top) =>
      starts(visible.left, visible.width).map((left) => ({
        left,
        top,
        width: Math.min(span, plane.width - left),
        height: Math.min(span, plane.height - top),
      })),
    );
    return boxes
      .filter((box) => box.width > 0 && box.height > 0)
      .sort((a, b) => distance(focus, a) - distance(focus, b))
      .map((box) => ({ key: `${plane.key} ${span} ${box.left} ${box.top}`, box }));
  });

  private readonly slots = computed(() => this.onScreen.value.slice(0, this.wanted.value?.limit));

  private readonly missing = computed(() => {
    this.newest.value;
    return this.slots.value.filter(({ key }) => {
      const held = this.held.get(key);
      return !held || !this.isCurrent(held) || held.tile.step > this.camera.step;
    });
  });

  /** Whether every wanted tile has come. */
  readonly complete = computed(() => this.missing.value.length === 0);
  /** Whether the limit leaves a part of the screen out. */
  readonly partial = computed(() => this.slots.value.length < this.onScreen.value.length);

  /** What to draw, each over those before it. Others stand in for tiles that have yet to come. */
  readonly shown = computed((): Held[] => {
    const waiting = this.missing.value.length > 0;
    const partial = this.partial.value;
    const own = this.slots.value.flatMap(({ key }) => this.held.get(key) ?? []);
    const others = this.tilesOf(this.wanted.value?.plane).filter(
      (each) => !own.includes(each) && (partial ? this.isCurrent(each) : waiting),
    );
    const [before, now] = [this.lastShown, [...others, ...own]];
    // The same array again spares a drawing of the whole screen.
    const same = now.length === before.length && now.every((each, at) => each === before[at]);
    this.lastShown = same ? before : now;
    return this.lastShown;
  });

  /** The coarsest first. */
  tilesOf(plane: Plane | undefined): Held[] {
    const found = [...this.held.values()].filter((each) => each.plane.key === plane?.key);
    return found.sort((a, b) => b.tile.step - a.tile.step);
  }

  /** Keeps fetching until the function that it returns is called. */
  start(): () => void {
    return effect(() => {
      const [missing, demand] = [this.missing.value, this.wanted.value];
      if (demand && !this.error.value) untracked(() => this.fetchSome(missing, demand));
    });
  }

  private isCurrent(held: Held): boolean {
    return held.version === this.wanted.value?.version;
  }

  private fetchSome(missing: Slot[], demand: Demand) {
    const idle = missing.filter(({ key }) => !this.fetching.has(key));
    for (const slot of idle.slice(0, this.atOnce - this.fetching.size)) {
      this.fetching.add(slot.key);
      demand.fetch(slot.box, this.camera.step).then(
        (tile) => {
          this.fetching.delete(slot.key);
          this.keep({ ...slot, plane: demand.plane, version: demand.version, tile });
        },
        (error) => {
          this.fetching.delete(slot.key);
          this.error.value = error;
        },
      );
    }
  }

  private keep(held: Held) {
    this.held.delete(held.key);
    this.held.set(held.key, held);
    const needed = new Set(this.slots.value.map(({ key }) => key));
    let bytes = 0;
    for (const { key, tile } of [...this.held.values()].reverse()) {
      bytes += tile.pixels.length;
      if (bytes > KEPT_BYTES && !needed.has(key)) this.held.delete(key);
    }
    this.newest.value = held;
  }
}
