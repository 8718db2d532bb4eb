import { ImagePlus, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { PickButton } from "../../files/pickers";
import { link, setQuery } from "../../shell/route";
import { useShortcuts } from "../../shell/shortcuts";
import { IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { counted } from "../../ui/wording";
import { type Canvas, deleteCanvas } from "../calls";
import type { Studio } from "../Studio";
import { Thumbnail } from "../Thumbnail";
import type { Adding } from "./adding";

interface Props {
  studio: Studio;
  canvases: Canvas[];
  shown: Canvas;
  adding: Adding;
}

export function ImageStrip({ studio, canvases, shown, adding }: Props) {
  const { name } = studio.segmenter;
  const [removing, setRemoving] = useState(false);
  const current = useRef<HTMLLIElement>(null);
  useEffect(() => current.current?.scrollIntoView({ block: "nearest" }), [shown.name]);
  const turn = (key: string) => {
    const next = canvases[canvases.indexOf(shown) + (key === "n" ? 1 : -1)];
    if (next) setQuery({ image: next.name });
  };
  useShortcuts([{ keys: ["p", "n"], does: "Previous or next image", run: turn }]);
  return (
    <nav class="segment-images" aria-label="Images">
      <PickButton pick="files" icon={ImagePlus} busy={!!adding.progress} onPick={adding.add}>
        Add images
      </PickButton>
      <p class="muted small" role="status">
        {adding.progress}
      </p>
      <ul>
        {canvases.map((canvas) => (
          <li key={canvas.name} ref={canvas === shown ? current : undefined}>
            <a
              href={link(["segment", name], { image: canvas.name })}
              aria-current={canvas === shown}
              title={canvas.name}
            >
              <Thumbnail segmenter={name} canvas={canvas} />
              <span class="clip">{canvas.name}</span>
              <span class="muted small">{counted(canvas.strokes, "stroke")}</span>
            </a>
            {canvas === shown && (
              <IconButton icon={X} label="Remove this image" onClick={() => setRemoving(true)} />
            )}
          </li>
        ))}
      </ul>
      {removing && (
        <FormDialog
          danger
          title={`Remove ${shown.name}?`}
          action="Remove"
          onClose={() => setRemoving(false)}
          onSubmit={async () => {
            await deleteCanvas(name, shown.name);
            studio.discard(shown.name);
          }}
        >
          <p>The segmenter forgets the strokes on it. Your own file stays.</p>
        </FormDialog>
      )}
    </nav>
  );
}
