import type { Shortcut } from "../../shell/shortcuts";
import type { Overlay, Tool } from "../Studio";
import { lengthAlong } from "./plane";
import { BRUSH_SIZES, type Viewer } from "./Viewer";

export const ZOOM_STEP = Math.SQRT2;

const PAN = 48;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [PAN, 0],
  ArrowRight: [-PAN, 0],
  ArrowUp: [0, PAN],
  ArrowDown: [0, -PAN],
};

export function viewerShortcuts(viewer: Viewer): Shortcut[] {
  const { studio, camera, canvas } = viewer;
  const take = (tool: Tool) => () => {
    studio.tool.value = tool;
  };
  const toggle = (overlay: Overlay, otherwise: Overlay) => () => {
    studio.overlay.value = studio.overlay.value === overlay ? otherwise : overlay;
  };
  /** Two keys that go back and forth. */
  const pair = (keys: string[], does: string, move: (by: number) => void): Shortcut => ({
    keys,
    does,
    run: (key) => move(key === keys[0] ? -1 : 1),
  });
  const slices = pair([",", "."], "Previous or next slice (or Shift and the wheel)", (by) =>
    viewer.advance(viewer.across.value, by),
  );
  const times = pair(["<", ">"], "Previous or next time point", (by) => viewer.advance("T", by));
  return [
    { keys: ["b"], does: "Brush", run: take("brush") },
    { keys: ["e"], does: "Eraser", run: take("eraser") },
    { keys: ["h"], does: "Hand, to move the image (or hold Space)", run: take("hand") },
    {
      keys: [..."123456789"],
      does: "Choose a class",
      run: (key) => studio.choose(studio.classes.all.value[Number(key) - 1]?.label),
    },
    pair(["[", "]"], "Smaller or larger brush", (by) =>
      viewer.resizeBrush(BRUSH_SIZES[BRUSH_SIZES.indexOf(viewer.brushSize.value) + by]),
    ),
    { keys: ["mod+z"], does: "Undo", run: () => viewer.undo() },
    { keys: ["mod+shift+z", "mod+y"], does: "Redo", run: () => viewer.redo() },
    pair(["-", "+", "="], "Zoom out or in", (by) => camera.zoomBy(ZOOM_STEP ** by)),
    { keys: ["0"], does: "Show the whole image", run: () => camera.fit() },
    {
      keys: Object.keys(ARROWS),
      does: "Move the image",
      run: (key) => camera.pan(...(ARROWS[key] as [number, number])),
    },
    { keys: ["Enter"], does: "Paint the middle, while the image has the focus" },
    ...(lengthAlong(canvas, "Z") > 1 ? [slices] : []),
    ...(lengthAlong(canvas, "T") > 1 ? [times] : []),
    { keys: ["m"], does: "Show or hide the mask", run: toggle("mask", "none") },
    { keys: ["u"], does: "Show the uncertainty, or the mask", run: toggle("uncertainty", "mask") },
    {
      keys: ["s"],
      does: "Show or hide the strokes",
      run: () => {
        studio.showsStrokes.value = !studio.showsStrokes.value;
      },
    },
  ];
}
