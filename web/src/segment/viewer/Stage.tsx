import "./Stage.css";
import { useLayoutEffect, useRef } from "preact/hooks";
import { listenForGestures } from "./gestures";
import { distance, SIDES } from "./plane";
import { keepDrawing } from "./scenery";
import type { Viewer } from "./Viewer";

const SPOTS_SHOWN = 5;

/** The image, with the overlay and the strokes on it. */
export function Stage({ viewer }: { viewer: Viewer }) {
  const stage = useRef<HTMLDivElement>(null);
  const { studio } = viewer;
  useLayoutEffect(() => {
    const element = stage.current as HTMLElement;
    const measure = () => {
      viewer.camera.screen.value = { width: element.clientWidth, height: element.clientHeight };
    };
    const resizing = new ResizeObserver(measure);
    resizing.observe(element);
    measure();
    const stops = [
      viewer.start(),
      keepDrawing(element, viewer),
      listenForGestures(element, viewer),
    ];
    return () => {
      resizing.disconnect();
      for (const stop of stops) stop();
    };
  }, [viewer]);
  return (
    <div
      ref={stage}
      class={viewer.moving.value ? "stage moving" : "stage"}
      role="application"
      aria-label="Image"
      aria-description="The arrow keys move the image, and Enter paints its middle."
      aria-busy={viewer.busy.value}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it is painted on with the keyboard too
      tabIndex={0}
      onKeyDown={({ key }) => {
        if (key !== "Enter") return;
        viewer.brush.press(viewer.camera.middle);
        viewer.brush.lift();
      }}
    >
      <canvas />
      <canvas style={{ opacity: studio.opacity.value }} />
      <canvas hidden={!studio.showsStrokes.value} />
      {studio.overlay.value === "uncertainty" && <Spots viewer={viewer} />}
      {!viewer.moving.value && <BrushOutline viewer={viewer} />}
    </div>
  );
}

/** It follows the pointer, and rests in the middle for the keyboard. */
function BrushOutline({ viewer }: { viewer: Viewer }) {
  const { camera, pointer, brushSize, studio } = viewer;
  const pixel = camera.toPlane(pointer.value ?? camera.middle);
  const { x, y } = camera.toScreen({ x: Math.floor(pixel.x) + 0.5, y: Math.floor(pixel.y) + 0.5 });
  const style = {
    borderColor: studio.tool.value === "brush" ? studio.classes.chosen.value?.colour : undefined,
    translate: `calc(${x}px - 50%) calc(${y}px - 50%)`,
    width: `${brushSize.value * camera.scale.width}px`,
    height: `${brushSize.value * camera.scale.height}px`,
  };
  return <div class={pointer.value ? "brush-outline" : "brush-outline resting"} style={style} />;
}

/** Rings around the places where a stroke would teach the most. */
function Spots({ viewer }: { viewer: Viewer }) {
  const { camera, canvas, across, uncertainty } = viewer;
  const [columns, rows] = SIDES[across.value];
  const spots = uncertainty.shown.value
    .flatMap(({ tile }) => tile.suggestions)
    .sort((a, b) => b.uncertainty - a.uncertainty)
    .map(({ position }) => {
      const along = (axis: string) => (position[canvas.axes.indexOf(axis)] ?? 0) + 0.5;
      return { x: along(columns), y: along(rows) };
    })
    .filter((spot) => distance(spot, camera.visible) === 0);
  return spots.slice(0, SPOTS_SHOWN).map((spot) => {
    const { x, y } = camera.toScreen(spot);
    const translate = `calc(${x}px - 50%) calc(${y}px - 50%)`;
    return <div key={`${spot.x} ${spot.y}`} class="doubtful-spot" style={{ translate }} />;
  });
}
