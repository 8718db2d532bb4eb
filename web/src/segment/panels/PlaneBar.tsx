import { Choice } from "../../ui/fields";
import { number } from "../../ui/wording";
import { type Axis, lengthAlong } from "../viewer/plane";
import type { Viewer } from "../viewer/Viewer";
import { ExactValue, Slider } from "./Slider";

const PLANES = [
  { value: "Z", title: "XY" },
  { value: "Y", title: "XZ" },
  { value: "X", title: "YZ" },
] as const;

/** The way through a volume or a time series. */
export function PlaneBar({ viewer }: { viewer: Viewer }) {
  const [deep, timed] = (["Z", "T"] as const).map((axis) => lengthAlong(viewer.canvas, axis) > 1);
  if (!deep && !timed) return null;
  return (
    <div class="plane-bar row wrap">
      {deep && (
        <>
          <Choice
            look="switch"
            label="Plane"
            options={PLANES}
            value={viewer.across.value}
            onChange={(across) => viewer.turn(across)}
          />
          <AxisSlider viewer={viewer} axis={viewer.across.value} label="Slice" />
        </>
      )}
      {timed && <AxisSlider viewer={viewer} axis="T" label="Time" />}
    </div>
  );
}

function AxisSlider({ viewer, axis, label }: { viewer: Viewer; axis: Axis; label: string }) {
  const [value, length] = [viewer.position.value[axis] + 1, lengthAlong(viewer.canvas, axis)];
  const onChange = (place: number) => viewer.moveTo(axis, place - 1);
  return (
    <Slider label={label} min={1} max={length} value={value} onChange={onChange}>
      <ExactValue label={`${label} number`} value={value} onChange={onChange} />
      <span class="muted">of {number(length)}</span>
    </Slider>
  );
}
