import { Brush, Eraser, Hand, Maximize, Redo2, Undo2, ZoomIn, ZoomOut } from "lucide-preact";
import { Button, IconButton } from "../../ui/Button";
import { percent } from "../../ui/wording";
import { ZOOM_STEP } from "../viewer/shortcuts";
import { BRUSH_SIZES, type Viewer } from "../viewer/Viewer";
import { Slider } from "./Slider";

const TOOLS = [
  { tool: "brush", name: "Brush", icon: Brush, title: "Paint the chosen class (B)" },
  { tool: "eraser", name: "Eraser", icon: Eraser, title: "Erase strokes (E)" },
  { tool: "hand", name: "Move", icon: Hand, title: "Move the image (H, or hold Space)" },
] as const;

export function Toolbar({ viewer }: { viewer: Viewer }) {
  const { studio, camera, canvas } = viewer;
  return (
    <fieldset class="segment-toolbar row wrap" aria-label="Tools">
      {TOOLS.map(({ tool, name, ...look }) => (
        <Button
          key={tool}
          kind="quiet"
          {...look}
          aria-pressed={studio.tool.value === tool}
          onClick={() => {
            studio.tool.value = tool;
          }}
        >
          <span class="wide-word">{name}</span>
        </Button>
      ))}
      <Slider
        label="Size"
        value={BRUSH_SIZES.indexOf(viewer.brushSize.value)}
        max={BRUSH_SIZES.length - 1}
        reading={`${viewer.brushSize.value} px`}
        onChange={(index) => viewer.resizeBrush(BRUSH_SIZES[index])}
      />
      <IconButton
        icon={Undo2}
        label="Undo"
        disabled={studio.strokesOn(canvas.name) < 1}
        onClick={() => viewer.undo()}
      />
      <IconButton
        icon={Redo2}
        label="Redo"
        disabled={!studio.lastUndone(canvas.name)}
        onClick={() => viewer.redo()}
      />
      <div class="segment-zoom row">
        <IconButton icon={ZoomOut} label="Zoom out" onClick={() => camera.zoomBy(1 / ZOOM_STEP)} />
        <ActualSize viewer={viewer} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={() => camera.zoomBy(ZOOM_STEP)} />
        <IconButton icon={Maximize} label="Show the whole image" onClick={() => camera.fit()} />
      </div>
    </fieldset>
  );
}

function ActualSize({ viewer: { camera } }: { viewer: Viewer }) {
  const { zoom } = camera.pose.value;
  return (
    <Button kind="quiet" title="Zoom to 100%" onClick={() => camera.zoomBy(1 / zoom)}>
      {percent(zoom)}
    </Button>
  );
}
