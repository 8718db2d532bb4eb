import { Field } from "../../ui/fields";
import { className } from "../Classes";
import type { ClassStyle } from "../calls";
import type { ResultOptions } from "./calls";

const STACKS = [".tif", ".nii.gz", ".npy"];
const PICTURES = [".png", ...STACKS];
const OUTPUTS = [
  [
    "OUTPUT_LABELS",
    "Mask",
    "Each pixel's class number. It looks black in a photo viewer.",
    PICTURES,
  ],
  ["OUTPUT_OVERLAY", "Overlay", "The image with its objects tinted, for figures.", PICTURES],
  [
    "OUTPUT_OBJECTS",
    "Measurements",
    "Each object's size, position and intensity.",
    [".csv", ".xlsx"],
  ],
  ["OUTPUT_CUTOUT", "Cut-out", "The objects on a transparent background.", PICTURES],
  ["OUTPUT_INSTANCES", "Numbered objects", "A mask with a number for each object.", STACKS],
  ["OUTPUT_PROBABILITIES", "Probabilities", "A channel for each class.", STACKS],
  ["OUTPUT_UNCERTAINTY", "Uncertainty", "From 0, sure, to 1.", STACKS],
  ["OUTPUT_COCO", "COCO annotations", "For training other models.", [".json"]],
] as const;
const USUAL = 3;

export function firstResults(learnt: ClassStyle[]): ResultOptions {
  const classes = learnt.slice(1).map(({ label }) => label);
  return { files: [{ output: "OUTPUT_LABELS", suffix: "" }], classes, min_size: 0, split: 0 };
}

export function isComplete({ files, classes }: ResultOptions, learnt: ClassStyle[]): boolean {
  return files.length > 0 && (classes.length > 0 || !learnt.length);
}

interface Props {
  value: ResultOptions;
  onChange: (value: ResultOptions) => void;
  /** The classes that the segmenter knows, if that can be told. */
  learnt: ClassStyle[];
  /** Of lengths and of sizes, in words. */
  units: [string, string];
  /** False where PNG cannot hold the result. */
  flat: boolean;
}

/** Which files to make, and what counts as an object in them. */
export function ResultFields({ value, onChange, learnt, units, flat }: Props) {
  const rows = OUTPUTS.map(([output, title, hint, formats]) => {
    const own = value.files.find((each) => each.output === output);
    const others = value.files.filter((each) => each !== own);
    const choose = (suffix: string) =>
      onChange({ ...value, files: [...others, { output, suffix }] });
    const isImage = formats.includes(".tif" as never);
    return (
      <div key={output} class="segment-output row">
        <label class="grow">
          <input
            type="checkbox"
            checked={!!own}
            onChange={() =>
              own ? onChange({ ...value, files: others }) : choose(isImage ? "" : formats[0])
            }
          />
          <span>{title}</span>
          <span class="muted small">{hint}</span>
        </label>
        {own && formats.length > 1 && (
          <select
            aria-label={`Format of the ${title.toLowerCase()}`}
            value={own.suffix}
            onChange={(event) => choose(event.currentTarget.value)}
          >
            {isImage && <option value="">Automatic</option>}
            {formats.map((each) => (flat || each !== ".png") && <option key={each}>{each}</option>)}
          </select>
        )}
      </div>
    );
  });
  const size = (field: "min_size" | "split") => (
    <input
      type="number"
      min={0}
      step="any"
      placeholder="Off"
      onInput={(event) => onChange({ ...value, [field]: event.currentTarget.valueAsNumber || 0 })}
    />
  );
  return (
    <>
      <fieldset class="stack" aria-label="Files to make">
        {rows.slice(0, USUAL)}
        <details class="segment-more">
          <summary>More kinds of file</summary>
          <div class="stack">{rows.slice(USUAL)}</div>
        </details>
      </fieldset>
      {learnt.length > 0 && <ObjectClasses {...{ value, onChange, learnt }} />}
      <details class="segment-more">
        <summary>Clean up the objects</summary>
        <div class="stack">
          <Field label={`Remove specks and fill holes smaller than (${units[1]})`}>
            {size("min_size")}
          </Field>
          <Field
            label={`Split touching objects with centres at least this far apart (${units[0]})`}
          >
            {size("split")}
          </Field>
        </div>
      </details>
    </>
  );
}

function ObjectClasses({ value, onChange, learnt }: Pick<Props, "value" | "onChange" | "learnt">) {
  return (
    <fieldset class="segment-objects row wrap">
      <legend>Count as objects</legend>
      {learnt.map((style) => {
        const others = value.classes.filter((label) => label !== style.label);
        const chosen = others.length < value.classes.length;
        return (
          <label key={style.label} class="row">
            <input
              type="checkbox"
              checked={chosen}
              onChange={() =>
                onChange({ ...value, classes: chosen ? others : [...others, style.label] })
              }
            />
            <span class="swatch" style={{ background: style.colour }} />
            <span class="clip">{className(style)}</span>
          </label>
        );
      })}
    </fieldset>
  );
}
