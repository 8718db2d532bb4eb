import type { Stroke } from "../strokes/stroke";
import type { Camera } from "./Camera";
import type { Look } from "./pictures";
import type { Box, Point } from "./plane";
import type { Held } from "./TileLayer";

/** One of the stacked <canvas> elements, drawn on in the plane's coordinates. */
export class Surface {
  private readonly context: CanvasRenderingContext2D;

  constructor(
    private readonly element: HTMLCanvasElement,
    private readonly camera: Camera,
  ) {
    this.context = element.getContext("2d") as CanvasRenderingContext2D;
  }

  /**
   * Starts afresh with these tiles. Each hides what it covers, even where it is clear. With
   * `veiled`, what none of them covers is darkened.
   */
  show(tiles: Held[], look: Look, veiled = false) {
    const { context, element } = this;
    const { width, height } = this.camera.screen.value;
    const size = [
      Math.round(width * devicePixelRatio),
      Math.round(height * devicePixelRatio),
    ] as const;
    if (element.width !== size[0] || element.height !== size[1])
      [element.width, element.height] = size;
    context.clearRect(0, 0, ...size);
    if (veiled) context.fillRect(...this.boxOnDevice(this.camera.visible));
    for (const { box, tile } of tiles) {
      const target = this.boxOnDevice(box);
      const [left, top, wide, high] = target;
      if (left + wide <= 0 || top + high <= 0 || left >= size[0] || top >= size[1]) continue;
      context.clearRect(...target);
      if (!tile.pixels.length) continue;
      const enlarged = wide >= 2 * tile.width || high >= 2 * tile.height;
      context.imageSmoothingEnabled = tile.step > 1 || !enlarged;
      const source = [0, 0, box.width / tile.step, box.height / tile.step] as const;
      context.drawImage(look.picture(tile), ...source, ...target);
    }
  }

  /** A stroke as the server will paint it. Without a colour, it erases. */
  trace({ points, radius, plane }: Stroke, colour: string | undefined) {
    const { context } = this;
    const { width, height } = this.camera.scale;
    const origin = this.onDevice({ x: 0, y: 0 });
    context.save();
    context.setTransform(width * devicePixelRatio, 0, 0, height * devicePixelRatio, ...origin);
    context.beginPath();
    context.rect(0, 0, plane.width, plane.height);
    context.clip();
    context.globalCompositeOperation = colour ? "source-over" : "destination-out";
    context.strokeStyle = colour ?? "black";
    context.lineWidth = Math.max(2 * radius + 1, 1 / width);
    context.lineCap = context.lineJoin = "round";
    context.beginPath();
    // A path of no length would not be drawn.
    for (const { x, y } of points.slice(0, 1)) context.moveTo(x + 0.501, y + 0.5);
    for (const { x, y } of points) context.lineTo(x + 0.5, y + 0.5);
    context.stroke();
    context.restore();
  }

  /** In whole pixels, which leaves no seams between tiles. */
  private boxOnDevice(box: Box) {
    const [left, top] = this.onDevice({ x: box.left, y: box.top });
    const [right, bottom] = this.onDevice({ x: box.left + box.width, y: box.top + box.height });
    return [left, top, right - left, bottom - top] as const;
  }

  private onDevice(point: Point): [number, number] {
    const { x, y } = this.camera.toScreen(point);
    return [Math.round(x * devicePixelRatio), Math.round(y * devicePixelRatio)];
  }
}
