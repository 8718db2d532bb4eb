/** What the viewer has to say: the next step, what went wrong, and whether it has caught up. */

import { Check, CircleAlert, LoaderCircle } from "lucide-preact";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/states";
import { counted, number } from "../../ui/wording";
import { className } from "../Classes";
import { lengthAlong, SIDES, spacingAlong } from "../viewer/plane";
import type { Viewer } from "../viewer/Viewer";

export function Faults({ viewer }: { viewer: Viewer }) {
  const { queue } = viewer.studio;
  const [failure, first] = [queue.failure.value, queue.waiting.value[0]];
  if (failure && first) {
    const count = queue.waiting.value.length;
    return (
      <Notice kind="error">
        <div class="row wrap">
          <p class="grow">
            <strong>{counted(count, "change is", "changes are")} not saved yet.</strong>{" "}
            {failure.message}
          </p>
          <Button onClick={() => queue.send()}>Try again</Button>
          <Button onClick={() => viewer.discard(first.canvas)}>Discard</Button>
        </div>
      </Notice>
    );
  }
  return viewer.error.value ? (
    <Notice kind="error">
      <div class="row wrap">
        <p class="grow">
          <strong>The view is not up to date.</strong> {viewer.error.value.message}
        </p>
        <Button onClick={() => viewer.retry()}>Try again</Button>
      </div>
    </Notice>
  ) : null;
}

function advice({ studio, overlay, canvas, busy, error, untaught }: Viewer): string | undefined {
  if (studio.queue.failure.value || error.value || studio.overlay.value === "none") return;
  const { all, used } = studio.classes;
  const unused = all.value.find(({ label }) => !used.value.has(label));
  if (all.value.length < 2 && !overlay.newest.value?.tile.pixels.length) {
    return "Add a class for each kind of thing in the image, and one for the background.";
  }
  if (untaught.value) {
    if (!studio.strokesOn(canvas.name)) {
      const chosen = studio.classes.chosen.value;
      return `Drag over the image to paint a few examples of ${chosen && className(chosen)}.`;
    }
    if (!unused && busy.value) return;
    const next = unused ? className(unused) : "another class";
    return `Now choose ${next} and paint some of that. The mask appears once two classes are painted.`;
  }
  if (overlay.partial.value) {
    return "The dark part has no overlay yet. Zoom in or paint there to see it.";
  }
}

export function StatusBar({ viewer }: { viewer: Viewer }) {
  return (
    <div class="segment-status row small muted">
      <Progress viewer={viewer} />
      <span class="grow" />
      <Place viewer={viewer} />
      <span class="wide-only">{describe(viewer)}</span>
    </div>
  );
}

export function Advice({ viewer }: { viewer: Viewer }) {
  const text = advice(viewer);
  return <div role="status">{text && <p class="segment-advice">{text}</p>}</div>;
}

function Progress({ viewer }: { viewer: Viewer }) {
  const { queue } = viewer.studio;
  const spinner = <LoaderCircle size={14} class="spin" />;
  const [icon, text] = queue.failure.value
    ? [<CircleAlert key="failed" size={14} />, "Not saved"]
    : queue.waiting.value.length
      ? [spinner, "Saving…"]
      : viewer.busy.value && !viewer.error.value
        ? [spinner, viewer.image.complete.value ? "Updating the overlay…" : "Loading the image…"]
        : [<Check key="saved" size={14} />, "All strokes are saved"];
  return (
    <span class="row">
      {icon}
      {text}
    </span>
  );
}

function Place({ viewer: { pointer, camera, plane, across } }: { viewer: Viewer }) {
  if (!pointer.value) return null;
  const { x, y } = camera.toPlane(pointer.value);
  if (x < 0 || y < 0 || x >= plane.value.width || y >= plane.value.height) return null;
  const [columns, rows] = SIDES[across.value].map((axis) => axis.toLowerCase());
  return <span>{`${columns} ${Math.floor(x)}, ${rows} ${Math.floor(y)}`}</span>;
}

function describe({ canvas }: Viewer): string {
  const axes = (["X", "Y", "Z"] as const).filter((axis) => canvas.axes.includes(axis));
  const size = `${axes.map((axis) => number(lengthAlong(canvas, axis))).join(" × ")} pixels`;
  if (!canvas.unit || !canvas.spacing.length) return size;
  const steps = axes.map((axis) => Number(spacingAlong(canvas, axis).toPrecision(3)));
  return `${size} of ${steps.join(" × ")} ${canvas.unit}`;
}
