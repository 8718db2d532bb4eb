import { batch, signal } from "@preact/signals";
import type { Point } from "../viewer/plane";
import type { Viewer } from "../viewer/Viewer";
import { MOST_POINTS, type Stroke, touchesImage } from "./stroke";

/** Turns positions on screen into a stroke. */
export class Brush {
  /** The stroke that is being made. */
  readonly wet = signal<Stroke | undefined>(undefined);

  constructor(private readonly viewer: Viewer) {}

  press(at: Point, erases = false) {
    const { studio, canvas, plane, brushSize } = this.viewer;
    const label = erases || studio.tool.value === "eraser" ? 0 : studio.classes.chosen.value?.label;
    if (label === undefined) return;
    studio.showsStrokes.value = true;
    const [points, radius] = [[this.pixelAt(at)], (brushSize.value - 1) / 2];
    this.wet.value = { canvas: canvas.name, plane: plane.value, points, radius, label };
  }

  drag(path: Point[]) {
    const stroke = this.wet.value;
    if (!stroke) return;
    const points = [...stroke.points, ...path.map((each) => this.pixelAt(each))].filter(
      ({ x, y }, index, all) => x !== all[index - 1]?.x || y !== all[index - 1]?.y,
    );
    if (points.length > MOST_POINTS) {
      this.lift();
      points.splice(0, stroke.points.length - 1);
    }
    this.wet.value = { ...stroke, points };
  }

  lift() {
    const stroke = this.wet.value;
    batch(() => {
      if (stroke && touchesImage(stroke)) this.viewer.paint(stroke);
      this.cancel();
    });
  }

  cancel() {
    this.wet.value = undefined;
  }

  private pixelAt(onScreen: Point): Point {
    const { x, y } = this.viewer.camera.toPlane(onScreen);
    return { x: Math.floor(x), y: Math.floor(y) };
  }
}
