import { useState } from "preact/hooks";
import { go, link } from "../shell/route";
import { FormDialog } from "../ui/Dialog";
import { Choice, Field } from "../ui/fields";
import { createSegmenter, importSegmenter, restyle } from "./calls";

const MODES = [
  {
    value: "MODE_TEXTURE",
    title: "Cells, tissue or materials",
    hint: "Each pixel is judged by the brightness and texture around it. For microscopy and scans, in 2-D or 3-D.",
  },
  {
    value: "MODE_OBJECT",
    title: "Things in photos",
    hint: "Picks out whole objects, such as a bird or a shoe. It loses thin structures.",
  },
] as const;

const FIRST_CLASSES = [
  { label: 1, name: "Background", colour: "" },
  { label: 2, name: "Object", colour: "" },
];

/** With a `model` file, the segmenter starts from that. */
export function NewSegmenterDialog({ model, onClose }: { model?: File; onClose: () => void }) {
  const [name, setName] = useState(model?.name.replace(/\.safetensors$/, "") ?? "");
  const [mode, setMode] = useState<(typeof MODES)[number]["value"]>("MODE_TEXTURE");
  const [sliced, setSliced] = useState(false);
  const submit = async () => {
    const trimmed = name.trim();
    if (model) {
      await importSegmenter(trimmed, model);
    } else {
      await createSegmenter(trimmed, { mode, slice_by_slice: sliced && mode === "MODE_TEXTURE" });
      await restyle(trimmed, FIRST_CLASSES);
    }
    go(link(["segment", trimmed]));
  };
  return (
    <FormDialog
      title={model ? "Import a model" : "New segmenter"}
      action={model ? "Import" : "Create"}
      onSubmit={submit}
      onClose={onClose}
    >
      <Field label="Name">
        <input required value={name} onInput={(event) => setName(event.currentTarget.value)} />
      </Field>
      {!model && (
        <Choice label="What will it find?" options={MODES} value={mode} onChange={setMode} />
      )}
      {!model && mode === "MODE_TEXTURE" && (
        <div>
          <label class="row">
            <input type="checkbox" checked={sliced} onChange={() => setSliced(!sliced)} />
            Treat stacks slice by slice
          </label>
          <p class="muted small">
            Much faster on large stacks, and right when slices lie far apart.
          </p>
        </div>
      )}
    </FormDialog>
  );
}
