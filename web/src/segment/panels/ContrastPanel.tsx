import { Button } from "../../ui/Button";
import type { Tile } from "../calls";
import type { Contrast } from "../viewer/Contrast";
import type { Viewer } from "../viewer/Viewer";
import { ExactValue, Slider } from "./Slider";

const PRIMARIES: Record<string, string> = {
  "#ff0000": "Red",
  "#00ff00": "Green",
  "#0000ff": "Blue",
};
const ENDS = [
  ["low", "Black"],
  ["high", "White"],
] as const;

export function ContrastPanel({ viewer: { contrast, image } }: { viewer: Viewer }) {
  const channels = image.newest.value?.tile.channels ?? [];
  const colour = channels.every((each) => each.colour in PRIMARIES);
  return (
    <section class="stack" aria-label="Contrast">
      <div class="row">
        <h2 class="grow">{channels.length > 1 ? "Channels" : "Contrast"}</h2>
        <Button kind="quiet" disabled={!contrast.changed} onClick={() => contrast.reset()}>
          Reset
        </Button>
      </div>
      {channels.map((about, index) => {
        const name = (colour && PRIMARIES[about.colour]) || `Channel ${index + 1}`;
        const shown = contrast.shown.value.includes(index);
        return (
          <div key={name} class="channel">
            {channels.length > 1 && (
              <label class="row">
                <input
                  type="checkbox"
                  checked={shown}
                  disabled={shown && contrast.shown.value.length === 1}
                  onChange={() => contrast.toggle(index)}
                />
                <span class="grow">{name}</span>
                <span class="swatch" style={{ background: about.colour }} />
              </label>
            )}
            {shown && <Ends contrast={contrast} channel={index} name={name} about={about} />}
          </div>
        );
      })}
      <p class="muted small">This changes only what you see, not what is learnt.</p>
    </section>
  );
}

interface EndsProps {
  contrast: Contrast;
  channel: number;
  name: string;
  about: Tile["channels"][number];
}

function Ends({ contrast, channel, name, about }: EndsProps) {
  const { low, high } = contrast.ranges.value[channel] ?? about;
  // From 100 to 1,000 round steps, whatever the intensities' scale.
  const step = 10 ** Math.floor(Math.log10((about.brightest - about.darkest) / 100));
  const rounded = (value: number, how = Math.round) =>
    Number((how(value / step) * step).toPrecision(12));
  return ENDS.map(([end, label]) => {
    const value = { low, high }[end];
    const set = (given: number) => {
      const range =
        end === "low"
          ? { low: Math.min(given, high - step), high }
          : { low, high: Math.max(given, low + step) };
      contrast.set(channel, range);
    };
    return (
      <Slider
        key={end}
        label={label}
        fullLabel={`${label} level of ${name}`}
        min={rounded(about.darkest, Math.floor)}
        max={rounded(about.brightest, Math.ceil)}
        step={step}
        value={value}
        onChange={set}
      >
        <ExactValue
          label={`Exact ${label.toLowerCase()} level of ${name}`}
          value={Number(value.toPrecision(5))}
          onChange={set}
        />
      </Slider>
    );
  });
}
