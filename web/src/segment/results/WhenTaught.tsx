import { useQuery } from "@tanstack/preact-query";
import { Brush } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Empty, Loaded } from "../../ui/states";
import { type Canvas, type ClassStyle, fetchTile } from "../calls";
import type { Studio } from "../Studio";
import { middleOf, planeOf } from "../viewer/plane";

interface Props {
  studio: Studio;
  /** Without one, as after an import, the classes cannot be told. */
  canvas?: Canvas;
  children: (learnt: ClassStyle[]) => ComponentChildren;
}

/** Waits until every stroke is stored, and shows its children if there is then a model. */
export function WhenTaught({ studio, canvas, children }: Props) {
  const { name, channels } = studio.segmenter;
  const learnt = useQuery({
    queryKey: ["learnt", name],
    gcTime: 0,
    async queryFn() {
      await studio.saved();
      if (!canvas) return channels ? [] : null;
      const { at } = planeOf(canvas, "Z", middleOf(canvas));
      const corner = { layer: "LAYER_MASK", at, width: 1, height: 1 } as const;
      const tile = await fetchTile(name, canvas.name, corner);
      return tile.untaught ? null : tile.classes;
    },
  });
  return (
    <Loaded query={learnt} label="Learning from your strokes…">
      {(classes) =>
        classes ? (
          children(classes)
        ) : (
          <Empty
            icon={Brush}
            title="Paint two classes first"
            hint="The segmenter needs a stroke on the background and one on an object before it can make a mask."
          />
        )
      }
    </Loaded>
  );
}
