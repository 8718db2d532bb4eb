import { Choice } from "../../ui/fields";
import { percent } from "../../ui/wording";
import type { Studio } from "../Studio";
import { Slider } from "./Slider";

const OVERLAYS = [
  { value: "mask", title: "Mask" },
  { value: "uncertainty", title: "Uncertainty" },
  { value: "none", title: "None" },
] as const;

export function OverlayPanel({ studio: { overlay, opacity, showsStrokes } }: { studio: Studio }) {
  return (
    <section class="stack" aria-label="Overlay">
      <h2>Overlay</h2>
      <Choice
        look="switch"
        label="Overlay"
        options={OVERLAYS}
        value={overlay.value}
        onChange={(value) => {
          overlay.value = value;
        }}
      />
      {overlay.value === "uncertainty" && (
        <p class="muted small">Pink is unsure. Painting inside a ring teaches the most.</p>
      )}
      <Slider
        label="Opacity"
        value={opacity.value}
        max={1}
        step={0.05}
        reading={percent(opacity.value)}
        onChange={(value) => {
          opacity.value = value;
        }}
      />
      <label class="row">
        <input
          type="checkbox"
          checked={showsStrokes.value}
          onChange={(event) => {
            showsStrokes.value = event.currentTarget.checked;
          }}
        />
        Show my strokes
      </label>
    </section>
  );
}
