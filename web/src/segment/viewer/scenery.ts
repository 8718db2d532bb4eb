/** Draws a viewer's layers whenever they or the camera change. */

import { computed, effect } from "@preact/signals";
import { classLook, DOUBT, GREY } from "./pictures";
import { Surface } from "./Surface";
import type { Viewer } from "./Viewer";

/** Onto the three <canvas> elements in `stage`, until the function that it returns is called. */
export function keepDrawing(stage: HTMLElement, viewer: Viewer): () => void {
  const { classes } = viewer.studio;
  const [image, overlay, strokes] = [...stage.querySelectorAll("canvas")].map(
    (element) => new Surface(element, viewer.camera),
  ) as [Surface, Surface, Surface];
  const painted = computed(() => classLook(classes.all.value));
  const tinted = computed(() =>
    classLook(classes.all.value.filter(({ label }) => !classes.hidden.value.has(label))),
  );
  const stops = [
    effect(() => {
      const [layer, plane] = [viewer.image, viewer.plane.value];
      // The slice that came last stands in, so that going through a stack does not flicker.
      const last = layer.newest.value?.plane;
      const standsIn =
        !layer.complete.value && last?.across === plane.across && last.key !== plane.key;
      image.show([...(standsIn ? layer.tilesOf(last) : []), ...layer.shown.value], GREY);
    }),
    effect(() => {
      const look = viewer.overlay === viewer.mask ? tinted.value : DOUBT;
      const { shown, partial } = viewer.overlay;
      overlay.show(shown.value, look, partial.value && !viewer.untaught.value);
    }),
    effect(() => {
      strokes.show(viewer.labels.shown.value, painted.value);
      for (const stroke of [...viewer.traced.value, viewer.brush.wet.value]) {
        if (stroke?.plane.key !== viewer.plane.value.key) continue;
        strokes.trace(
          stroke,
          classes.all.value.find(({ label }) => label === stroke.label)?.colour,
        );
      }
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
