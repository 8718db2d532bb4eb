import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { ApiError } from "../../api/client";
import type { Picked } from "../../files/picked";
import { link, route, setQuery } from "../../shell/route";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { Notice } from "../../ui/states";
import { toastError } from "../../ui/toasts";
import { counted } from "../../ui/wording";
import { addImage, type Canvas, uploadFiles } from "../calls";
import type { Studio } from "../Studio";
import { AxesDialog } from "./AxesDialog";
import { readAmbiguity } from "./axes";
import { type Source, sourcesIn } from "./sources";

const MANY = 20;

export interface Adding {
  add: (picked: Picked) => void;
  /** What is being done, in words. Empty when nothing is. */
  progress: string;
  /** A question or a report, to be rendered. */
  dialog: ComponentChildren;
}

/** Adds images one by one, and asks about the axes of those that name none. */
export function useImageAdding(studio: Studio): Adding {
  const { name } = studio.segmenter;
  const [progress, setProgress] = useState("");
  const [dialog, setDialog] = useState<ComponentChildren>();
  const turn = useRef(Promise.resolve());

  /** Ends when the dialog has closed. */
  async function ask(render: (close: () => void) => ComponentChildren) {
    await new Promise<void>((close) => setDialog(render(close)));
    setDialog(undefined);
  }

  /** `answers` are by the number of axes, since files that come together are alike. */
  async function addOne({ id, files }: Source, answers: Map<number, string>) {
    const uploads = await uploadFiles(studio.segmenter, files);
    const store = (axes: string) => addImage(name, id, { files: uploads, layout: { axes } });
    try {
      return await store("");
    } catch (error) {
      if (!(error instanceof ApiError && error.reason === "AMBIGUOUS_AXES")) throw error;
      const count = readAmbiguity(error.message).shape.length;
      const known = answers.get(count);
      if (known) return await store(known);
      let added: Canvas | undefined;
      const answer = async (axes: string) => {
        added = await store(axes);
        answers.set(count, axes);
        studio.axes = axes;
      };
      await ask((onClose) => (
        <AxesDialog
          key={id}
          image={id}
          message={error.message}
          onAnswer={answer}
          onClose={onClose}
        />
      ));
      return added;
    }
  }

  async function confirmMany(count: number): Promise<boolean> {
    let confirmed = false;
    const confirm = async () => {
      confirmed = true;
    };
    await ask((onClose) => (
      <FormDialog
        title={`Add ${counted(count, "image")}?`}
        action="Add them all"
        onSubmit={confirm}
        onClose={onClose}
      >
        <p>
          A few typical images are enough to paint on. “Run on a folder” then segments the rest.
        </p>
      </FormDialog>
    ));
    return confirmed;
  }

  async function addAll(picked: Picked) {
    const [sources, answers] = [await sourcesIn(picked), new Map<number, string>()];
    if (!sources.length) throw new Error("That is no image. Add a photo, TIFF, NIfTI or DICOM.");
    if (sources.length > MANY && !(await confirmMany(sources.length))) return;
    const failures: string[] = [];
    let first: Canvas | undefined;
    for (const [index, source] of sources.entries()) {
      setProgress(
        `Adding ${sources.length > 1 ? `${index + 1} of ${sources.length}` : source.id}…`,
      );
      try {
        const added = await addOne(source, answers);
        if (!added) break;
        const here = link(route.value.path) === link(["segment", name]);
        if (!first && here) setQuery({ image: added.name });
        first ??= added;
      } catch (error) {
        const { message } = error as Error;
        failures.push(message.includes(source.id) ? message : `${source.id}: ${message}`);
      }
    }
    setProgress("");
    if (failures.length) await ask((close) => <Failures messages={failures} onClose={close} />);
  }

  const add = (picked: Picked) => {
    turn.current = turn.current.then(() => addAll(picked)).catch(toastError);
  };
  return { add, progress, dialog };
}

function Failures({ messages, onClose }: { messages: string[]; onClose: () => void }) {
  return (
    <Dialog title={`${counted(messages.length, "image")} could not be added`} onClose={onClose}>
      <div class="stack">
        {messages.map((message) => (
          <Notice key={message} kind="error">
            {message}
          </Notice>
        ))}
      </div>
    </Dialog>
  );
}
