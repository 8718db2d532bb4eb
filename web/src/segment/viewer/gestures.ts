/** What the mouse, a trackpad, a pen and fingers do on the image. */

import { clamp, type Point } from "./plane";
import type { Viewer } from "./Viewer";

const PEN_ERASER = 32;
// The fingers of a pinch land this far apart in time, at most.
const PINCH_MS = 250;
const SCROLL_PAUSE_MS = 200;

/** Listens until the function that it returns is called. */
export function listenForGestures(stage: HTMLElement, viewer: Viewer): () => void {
  const listening = new AbortController();
  const listen: Listen = (name, handle) =>
    stage.addEventListener(name, handle, { signal: listening.signal, passive: false });
  const place = ({ clientX, clientY }: MouseEvent): Point => {
    const { left, top } = stage.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  followPointers(listen, place, stage, viewer);
  followWheel(listen, place, viewer);
  followSpaceBar(listening.signal, stage, viewer);
  return () => listening.abort();
}

type Listen = <Name extends keyof HTMLElementEventMap>(
  name: Name,
  handle: (event: HTMLElementEventMap[Name]) => void,
) => void;
type Place = (event: MouseEvent) => Point;

function followPointers(listen: Listen, place: Place, stage: HTMLElement, viewer: Viewer) {
  const { brush, camera } = viewer;
  const dragging = new Map<number, Point>();
  let painter: { id: number; type: string; since: number; at: Point } | undefined;
  let hasPen = false;

  listen("contextmenu", (event) => event.preventDefault());
  listen("pointerdown", (event) => {
    const { pointerId: id, pointerType: type, timeStamp } = event;
    hasPen ||= type === "pen";
    if (painter) {
      // A palm comes down while a pen paints.
      if (painter.type !== "touch") return;
      if (timeStamp - painter.since < PINCH_MS) brush.cancel();
      brush.lift();
      dragging.set(painter.id, painter.at);
      painter = undefined;
    }
    stage.setPointerCapture(id);
    const erases = (event.buttons & PEN_ERASER) > 0;
    const steers = type === "touch" && (hasPen || dragging.size > 0);
    if (viewer.moving.value || steers || (event.button !== 0 && !erases)) {
      dragging.set(id, place(event));
    } else {
      dragging.clear();
      painter = { id, type, since: timeStamp, at: place(event) };
      brush.press(painter.at, erases);
    }
  });
  listen("pointermove", (event) => {
    const to = place(event);
    const from = dragging.get(event.pointerId);
    if (event.pointerType !== "touch") viewer.pointer.value = to;
    if (painter?.id === event.pointerId) {
      painter.at = to;
      // Browsers keep the positions between frames from pages that are served over plain HTTP.
      brush.drag([...(event.getCoalescedEvents?.() ?? []), event].map(place));
    } else if (from) {
      dragging.set(event.pointerId, to);
      camera.pan((to.x - from.x) / dragging.size, (to.y - from.y) / dragging.size);
      const other = [...dragging.values()].find((each) => each !== to);
      if (other) {
        const apart = ({ x, y }: Point) => Math.max(1, Math.hypot(x - other.x, y - other.y));
        const between = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
        camera.zoomBy(apart(to) / apart(from), between);
      }
    }
  });
  for (const name of ["pointerup", "pointercancel"] as const) {
    listen(name, ({ pointerId }) => {
      dragging.delete(pointerId);
      if (painter?.id !== pointerId) return;
      painter = undefined;
      brush.lift();
    });
  }
  listen("pointerleave", () => {
    viewer.pointer.value = undefined;
  });
}

function followWheel(listen: Listen, place: Place, viewer: Viewer) {
  let [last, notched, turned] = [-Infinity, false, 0];
  listen("wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33;
    const [x, y] = [unit * event.deltaX, unit * event.deltaY];
    // A trackpad starts gently and a wheel with a whole notch, so the first event tells them apart.
    if (event.timeStamp - last > SCROLL_PAUSE_MS) notched = Math.abs(x + y) >= 40 && x * y === 0;
    last = event.timeStamp;
    if (event.shiftKey) {
      turned += notched ? Math.sign(x + y) : (x + y) / 30;
      viewer.advance(viewer.across.value, Math.trunc(turned));
      turned %= 1;
    } else if (event.ctrlKey || event.metaKey || (notched && y)) {
      viewer.camera.zoomBy(2 ** -clamp(y / 80, -1 / 3, 1 / 3), place(event));
    } else {
      viewer.camera.pan(-x, -y);
    }
  });
}

function followSpaceBar(signal: AbortSignal, stage: HTMLElement, viewer: Viewer) {
  const release = () => {
    viewer.spaceHeld.value = false;
  };
  const press = (event: KeyboardEvent) => {
    const typing = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (event.key !== " " || typing || !stage.matches(":hover")) return;
    event.preventDefault();
    stage.focus();
    viewer.spaceHeld.value = true;
  };
  addEventListener("keydown", press, { signal });
  addEventListener("keyup", ({ key }) => key === " " && release(), { signal });
  addEventListener("blur", release, { signal });
}
