/** One image on screen: the plane that is shown, its three layers, and the brush on it. */

import { batch, computed, effect, signal } from "@preact/signals";
import { connection } from "../../api/client";
import { type Canvas, fetchTile, type TileRequest } from "../calls";
import type { Studio } from "../Studio";
import { Brush } from "../strokes/Brush";
import type { Stroke } from "../strokes/stroke";
import { Camera } from "./Camera";
import { Contrast } from "./Contrast";
import {
  type Across,
  type Axis,
  clamp,
  distance,
  lengthAlong,
  middleOf,
  type Point,
  planeOf,
} from "./plane";
import { type Demand, TileLayer } from "./TileLayer";

/** Widths in the image's pixels. They are odd, since a brush is centred on a pixel. */
export const BRUSH_SIZES = [1, 3, 5, 7, 9, 13, 17, 23, 31, 41, 55, 75, 101, 141, 201, 301];

const FIRST_BRUSH_ON_SCREEN = 5;
const OVERLAY_TILES = 24;
const PAUSE_MS = 400;

export class Viewer {
  readonly across = signal<Across>("Z");
  readonly position;
  readonly plane = computed(() => planeOf(this.canvas, this.across.value, this.position.value));
  readonly camera = new Camera(this.plane);
  readonly contrast;
  readonly brush = new Brush(this);
  /** On screen, while a mouse or a pen is over the image. */
  readonly pointer = signal<Point | undefined>(undefined);
  readonly spaceHeld = signal(false);
  /** Strokes that are drawn here until the labels layer has them. */
  readonly traced = signal<Stroke[]>([]);
  private readonly chosenSize = signal<number | undefined>(undefined);
  private readonly lastPainted = signal<Point | undefined>(undefined);
  private readonly labelsRevision = signal(0);
  /** The labels layer may show a stroke that has been taken back. */
  private undid = false;

  constructor(
    readonly studio: Studio,
    readonly canvas: Canvas,
  ) {
    this.position = signal(middleOf(canvas));
    this.contrast = new Contrast(canvas.channels);
    const waiting = studio.queue.waiting.peek().filter((each) => each.canvas === canvas.name);
    this.traced.value = waiting.flatMap(({ stroke }) => stroke ?? []);
  }

  /** Whether dragging moves the image, and does not paint. */
  readonly moving = computed(() => this.spaceHeld.value || this.studio.tool.value === "hand");

  /** Until one is chosen, it keeps about one width on screen. */
  readonly brushSize = computed(() => {
    const wanted = FIRST_BRUSH_ON_SCREEN / this.camera.pose.value.zoom;
    return this.chosenSize.value ?? BRUSH_SIZES.findLast((size) => size <= wanted) ?? 1;
  });

  readonly image = new TileLayer(this.camera, 3, () => {
    const channels = this.contrast.views.value;
    const request = { layer: "LAYER_IMAGE", channels } as const;
    return this.demand(request, 512 * this.camera.step, JSON.stringify(channels));
  });

  readonly labels = new TileLayer(this.camera, 1, () =>
    this.demand({ layer: "LAYER_LABELS" }, 1024 * this.camera.step, `${this.labelsRevision.value}`),
  );

  readonly mask = new TileLayer(this.camera, 1, () =>
    this.studio.overlay.value === "mask" ? this.overlayDemand("LAYER_MASK") : undefined,
  );

  readonly uncertainty = new TileLayer(this.camera, 1, () =>
    this.studio.overlay.value === "uncertainty"
      ? this.overlayDemand("LAYER_UNCERTAINTY")
      : undefined,
  );

  private readonly layers = [this.image, this.mask, this.uncertainty, this.labels];

  get overlay(): TileLayer {
    return this.studio.overlay.value === "uncertainty" ? this.uncertainty : this.mask;
  }

  /** Whether the image or the overlay has yet to catch up. */
  readonly busy = computed(
    () =>
      this.studio.queue.waiting.value.length > 0 ||
      !this.image.complete.value ||
      !this.overlay.complete.value,
  );

  /** Whether the overlay is waiting for two classes to be painted. */
  readonly untaught = computed(() => !!this.overlay.newest.value?.tile.untaught);

  readonly error = computed(() => this.layers.map((each) => each.error.value).find(Boolean));

  /** Keeps the layers up to date until the function that it returns is called. */
  start(): () => void {
    const { queue, classes } = this.studio;
    const stops = [
      connection.subscribe((state) => state === "open" && this.retry()),
      queue.revision.subscribe(() => this.retry()),
      effect(() => this.followStrokes()),
      effect(() => this.dropTraced()),
      ...this.layers.flatMap((layer) => [
        layer.start(),
        layer.newest.subscribe((held) => classes.noticeUsed(held?.tile.classes ?? [])),
      ]),
    ];
    return () => {
      this.brush.lift();
      for (const stop of stops) stop();
    };
  }

  retry() {
    for (const layer of this.layers) layer.error.value = undefined;
  }

  resizeBrush(size: number | undefined) {
    if (size) this.chosenSize.value = size;
  }

  moveTo(axis: Axis, index: number) {
    const within = clamp(Math.round(index), 0, lengthAlong(this.canvas, axis) - 1);
    if (within === this.position.value[axis]) return;
    this.brush.lift();
    this.position.value = { ...this.position.value, [axis]: within };
  }

  advance(axis: Axis, steps: number) {
    this.moveTo(axis, this.position.value[axis] + steps);
  }

  turn(across: Across) {
    if (across === this.across.value) return;
    batch(() => {
      this.across.value = across;
      this.camera.fit();
    });
  }

  paint(stroke: Stroke) {
    batch(() => {
      this.studio.paint(stroke);
      this.trace(stroke);
    });
  }

  undo() {
    if (this.studio.strokesOn(this.canvas.name) < 1) return;
    this.undid = true;
    batch(() => {
      const stroke = this.studio.undo(this.canvas.name);
      this.traced.value = this.traced.value.filter((each) => each !== stroke);
      if (stroke) this.turnTo(stroke);
    });
  }

  redo() {
    const stroke = this.studio.lastUndone(this.canvas.name);
    if (!stroke) return;
    batch(() => {
      this.studio.redo(stroke);
      this.turnTo(stroke);
      this.trace(stroke);
    });
  }

  discard(canvas: string) {
    batch(() => {
      this.traced.value = this.traced.value.filter((each) => each.canvas !== canvas);
      this.studio.discard(canvas);
    });
  }

  /** While the strokes are traced, the server is left to the overlay until the painter pauses. */
  private followStrokes() {
    const revision = this.studio.queue.revision.value;
    const catchUp = () => {
      this.labelsRevision.value = revision;
    };
    if (this.undid || !this.traced.peek().length) return catchUp();
    if (this.busy.value) return;
    const timer = setTimeout(catchUp, PAUSE_MS);
    return () => clearTimeout(timer);
  }

  private dropTraced() {
    const { revision, waiting } = this.studio.queue;
    if (!this.labels.complete.value || this.labelsRevision.value !== revision.value) return;
    const unsaved = waiting.value.map(({ stroke }) => stroke);
    this.traced.value = this.traced.peek().filter((each) => unsaved.includes(each));
    this.undid &&= unsaved.length > 0;
  }

  private trace(stroke: Stroke) {
    this.traced.value = [...this.traced.value, stroke];
    this.lastPainted.value = stroke.points.at(-1);
  }

  /** So that an undo is seen. */
  private turnTo({ plane }: Stroke) {
    this.turn(plane.across);
    for (const [axis, index] of Object.entries(plane.at)) {
      this.moveTo(axis.toUpperCase() as Axis, index);
    }
  }

  private overlayDemand(layer: TileRequest["layer"]): Demand {
    const { segmenter, queue } = this.studio;
    const sliced = segmenter.features?.slice_by_slice || segmenter.features?.mode === "MODE_OBJECT";
    // The server works on a volume in thick blocks, so a tile of one costs far more.
    const thick = lengthAlong(this.canvas, "Z") > 1 && (!sliced || this.across.value !== "Z");
    const demand = this.demand({ layer }, thick ? 256 : 1024, `${queue.revision.value}`);
    return { ...demand, limit: OVERLAY_TILES };
  }

  private demand(request: TileRequest, span: number, version: string): Demand {
    const [plane, painted] = [this.plane.value, this.lastPainted.value];
    const inView = painted && distance(painted, this.camera.visible) === 0;
    const [segmenter, canvas] = [this.studio.segmenter.name, this.canvas.name];
    return {
      plane,
      span,
      version,
      focus: inView ? painted : this.camera.pose.value.centre,
      fetch: (box, step) =>
        fetchTile(segmenter, canvas, { ...request, ...box, at: plane.at, step }),
    };
  }
}
