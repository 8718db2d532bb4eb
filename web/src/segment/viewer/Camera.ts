/** Zoom and pan. On screen and in the plane alike, (0, 0) is the corner of the first pixel. */

import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { type Box, clamp, type Plane, type Point, type Size } from "./plane";

const MARGIN = 16;
const CLOSEST_ZOOM = 64;

interface Pose {
  centre: Point;
  /** Screen pixels along the shorter side of one of the plane's. */
  zoom: number;
}

export class Camera {
  /** Of the element that shows the plane, in CSS pixels. */
  readonly screen = signal<Size>({ width: 0, height: 0 });
  /** Unset while the plane is fitted to the screen. */
  private readonly chosen = signal<Pose | undefined>(undefined);

  constructor(private readonly plane: ReadonlySignal<Plane>) {}

  private readonly fittingZoom = computed(() => {
    const { width, height, pixel } = this.plane.value;
    const room = (side: number) => Math.max(1, side - 2 * MARGIN);
    return Math.min(
      room(this.screen.value.width) / (width * pixel.width),
      room(this.screen.value.height) / (height * pixel.height),
      CLOSEST_ZOOM,
    );
  });

  readonly pose = computed<Pose>(() => {
    const { width, height } = this.plane.value;
    const centre = { x: width / 2, y: height / 2 };
    return this.chosen.value ?? { centre, zoom: this.fittingZoom.value };
  });

  /** The size on screen of one of the plane's pixels. */
  get scale(): Size {
    const [{ pixel }, { zoom }] = [this.plane.value, this.pose.value];
    return { width: zoom * pixel.width, height: zoom * pixel.height };
  }

  get middle(): Point {
    return { x: this.screen.value.width / 2, y: this.screen.value.height / 2 };
  }

  /** The part of the plane that is on screen. */
  get visible(): Box {
    const first = this.toPlane({ x: 0, y: 0 });
    const last = this.toPlane({ x: this.screen.value.width, y: this.screen.value.height });
    const [left, top] = [Math.max(0, first.x), Math.max(0, first.y)];
    const { width, height } = this.plane.value;
    return {
      left,
      top,
      width: Math.min(width, last.x) - left,
      height: Math.min(height, last.y) - top,
    };
  }

  /** The power of two by which the plane can be shrunk and still look sharp. */
  get step(): number {
    const finest = Math.max(this.scale.width, this.scale.height) * devicePixelRatio;
    return 2 ** Math.max(0, Math.round(-Math.log2(finest)));
  }

  toPlane({ x, y }: Point): Point {
    const { centre } = this.pose.value;
    return {
      x: centre.x + (x - this.middle.x) / this.scale.width,
      y: centre.y + (y - this.middle.y) / this.scale.height,
    };
  }

  toScreen({ x, y }: Point): Point {
    const { centre } = this.pose.value;
    return {
      x: this.middle.x + (x - centre.x) * this.scale.width,
      y: this.middle.y + (y - centre.y) * this.scale.height,
    };
  }

  fit() {
    this.chosen.value = undefined;
  }

  /** Moves the picture by so many screen pixels. */
  pan(x: number, y: number) {
    const centre = this.toPlane({ x: this.middle.x - x, y: this.middle.y - y });
    this.moveTo(centre, this.pose.value.zoom);
  }

  /** What lies under `anchor` on screen stays there. */
  zoomBy(factor: number, anchor = this.middle) {
    const { centre, zoom } = this.pose.value;
    const next = clamp(zoom * factor, Math.min(1, this.fittingZoom.value / 2), CLOSEST_ZOOM);
    const { x, y } = this.toPlane(anchor);
    const share = zoom / next;
    this.moveTo({ x: x + (centre.x - x) * share, y: y + (centre.y - y) * share }, next);
  }

  private moveTo({ x, y }: Point, zoom: number) {
    const { width, height } = this.plane.value;
    this.chosen.value = { centre: { x: clamp(x, 0, width), y: clamp(y, 0, height) }, zoom };
  }
}
