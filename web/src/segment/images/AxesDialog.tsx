import { useState } from "preact/hooks";
import { FormDialog } from "../../ui/Dialog";
import { Choice, Field } from "../../ui/fields";
import { describeAxes, readAmbiguity } from "./axes";

const KINDS: Record<string, string> = {
  ZYX: "A 3-D stack",
  CYX: "One image with several channels",
  TYX: "A time series",
  YXC: "One image with its channels last",
  ZYXC: "A 3-D stack with its channels last",
  TYXC: "A time series with its channels last",
  ZCYX: "A 3-D stack with several channels",
  TZYX: "A time series of 3-D stacks",
  TZCYX: "A time series of stacks with channels",
};

interface Props {
  image: string;
  /** The server's. */
  message: string;
  onAnswer: (axes: string) => Promise<unknown>;
  onClose: () => void;
}

export function AxesDialog({ image, message, onAnswer, onClose }: Props) {
  const { shape, likely } = readAmbiguity(message);
  const [chosen, setChosen] = useState(likely[0] ?? "");
  const [typed, setTyped] = useState("");
  const options = likely.map((axes) => ({
    value: axes,
    title: KINDS[axes] ?? axes,
    hint: describeAxes(axes, shape),
  }));
  return (
    <FormDialog
      title={`What is in ${image}?`}
      action="Add the image"
      onSubmit={() => onAnswer(chosen || typed)}
      onClose={onClose}
    >
      <Choice
        label={`The file holds ${shape.join(" × ")} values, but does not say how they are laid out.`}
        options={[...options, { value: "", title: "Another order" }]}
        value={chosen}
        onChange={setChosen}
      />
      {!chosen && (
        <Field
          label="A letter for each axis, in the file's order"
          hint={describeAxes(typed, shape) || "T for time, Z for slices, C for channels, Y and X."}
        >
          <input
            required
            maxLength={shape.length}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value.toUpperCase())}
          />
        </Field>
      )}
    </FormDialog>
  );
}
