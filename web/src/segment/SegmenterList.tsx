import { useQuery } from "@tanstack/preact-query";
import { Brush, Microscope, Plus, Scissors, Upload } from "lucide-preact";
import { useState } from "preact/hooks";
import { PickButton } from "../files/pickers";
import { link } from "../shell/route";
import { Screen } from "../shell/Screen";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/states";
import { counted } from "../ui/wording";
import { canvasesQuery, type Segmenter, segmentersQuery } from "./calls";
import { NewSegmenterDialog } from "./NewSegmenterDialog";
import { Thumbnail } from "./Thumbnail";

const COVERS = 3;

export function SegmenterList() {
  const [creating, setCreating] = useState<{ model?: File }>();
  const create = (label: string) => (
    <Button kind="primary" icon={Plus} onClick={() => setCreating({})}>
      {label}
    </Button>
  );
  const actions = (
    <>
      <PickButton
        pick="file"
        icon={Upload}
        onPick={({ files: [first] }) => first && setCreating({ model: first.file })}
      >
        Import a model
      </PickButton>
      {create("New segmenter")}
    </>
  );
  return (
    <Screen title="Segment" actions={actions}>
      <Loaded query={useQuery(segmentersQuery)}>
        {(segmenters) =>
          segmenters.length ? (
            <div class="scroll">
              <ul class="collection-cards">
                {segmenters.map((each) => (
                  <SegmenterCard key={each.name} segmenter={each} />
                ))}
              </ul>
            </div>
          ) : (
            <Empty
              icon={Brush}
              title="Paint a little, get the whole mask"
              hint="A segmenter learns from a few brush strokes on your images. Correct it as you go, then run it on a whole folder."
            >
              {create("Create a segmenter")}
            </Empty>
          )
        }
      </Loaded>
      {creating && <NewSegmenterDialog {...creating} onClose={() => setCreating(undefined)} />}
    </Screen>
  );
}

function SegmenterCard({ segmenter: { name, features } }: { segmenter: Segmenter }) {
  const canvases = useQuery(canvasesQuery(name)).data;
  const [Icon, kind] =
    features?.mode === "MODE_OBJECT"
      ? [Scissors, "things in photos"]
      : [Microscope, "cells and textures"];
  return (
    <li>
      <a class="collection-card" href={link(["segment", name])}>
        <div class="covers" aria-hidden="true">
          {canvases?.slice(0, COVERS).map((canvas) => (
            <Thumbnail key={canvas.name} segmenter={name} canvas={canvas} />
          ))}
          {canvases?.length === 0 && <Icon size={36} strokeWidth={1.5} />}
        </div>
        <h2 class="clip">{name}</h2>
        <p class="muted clip">
          {canvases && `${counted(canvases.length, "image")} · `}
          {kind}
        </p>
      </a>
    </li>
  );
}
