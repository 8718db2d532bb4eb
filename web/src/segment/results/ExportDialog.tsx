import { useMutation } from "@tanstack/preact-query";
import { Download } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Notice } from "../../ui/states";
import type { Canvas, ClassStyle } from "../calls";
import type { Studio } from "../Studio";
import { lengthAlong } from "../viewer/plane";
import { saveModel, saveResults } from "./calls";
import { firstResults, isComplete, ResultFields } from "./ResultFields";
import { WhenTaught } from "./WhenTaught";

interface Props {
  studio: Studio;
  canvas: Canvas;
  onClose: () => void;
}

export function ExportDialog(props: Props) {
  return (
    <Dialog title={`Export ${props.canvas.name}`} onClose={props.onClose}>
      <WhenTaught {...props}>{(learnt) => <ExportForm {...props} learnt={learnt} />}</WhenTaught>
    </Dialog>
  );
}

function ExportForm({ studio, canvas, learnt, onClose }: Props & { learnt: ClassStyle[] }) {
  const { name } = studio.segmenter;
  const [results, setResults] = useState(firstResults(learnt));
  const leaving = useMemo(() => new AbortController(), []);
  useEffect(() => () => leaving.abort(), [leaving]);
  const files = useMutation({
    mutationFn: () => saveResults(name, canvas.name, results, leaving.signal),
    onSuccess: onClose,
    meta: { inline: true },
  });
  const model = useMutation({ mutationFn: () => saveModel(name), meta: { inline: true } });
  const [deep, error] = [lengthAlong(canvas, "Z") > 1, files.error ?? model.error];
  const unit = canvas.unit || "the spacing's unit";
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        files.mutate();
      }}
    >
      <ResultFields
        value={results}
        onChange={setResults}
        learnt={learnt}
        units={canvas.spacing.length ? [unit, `${unit}${deep ? "³" : "²"}`] : ["pixels", "pixels"]}
        flat={!deep && lengthAlong(canvas, "T") === 1}
      />
      {error && <Notice kind="error">{error.message}</Notice>}
      <div class="dialog-actions row wrap">
        <Button
          title="One file that another Pathwood can import. It holds no image."
          busy={model.isPending}
          onClick={() => model.mutate()}
        >
          Save the model
        </Button>
        <span class="grow" />
        <Button
          type="submit"
          kind="primary"
          icon={Download}
          busy={files.isPending}
          disabled={!isComplete(results, learnt)}
        >
          Download
        </Button>
      </div>
    </form>
  );
}
