import { useMemo } from "preact/hooks";
import { useShortcuts } from "../shell/shortcuts";
import type { Canvas } from "./calls";
import { ClassPanel } from "./panels/ClassPanel";
import { ContrastPanel } from "./panels/ContrastPanel";
import { OverlayPanel } from "./panels/OverlayPanel";
import { PlaneBar } from "./panels/PlaneBar";
import { Advice, Faults, StatusBar } from "./panels/Status";
import { Toolbar } from "./panels/Toolbar";
import type { Studio } from "./Studio";
import { Stage } from "./viewer/Stage";
import { viewerShortcuts } from "./viewer/shortcuts";
import { Viewer } from "./viewer/Viewer";

/** One image with its tools. Give it a key, since it stays with the image that it began with. */
export function Workspace({ studio, canvas }: { studio: Studio; canvas: Canvas }) {
  // biome-ignore lint/correctness/useExhaustiveDependencies: `canvas` changes with each stroke
  const viewer = useMemo(() => new Viewer(studio, canvas), []);
  useShortcuts(viewerShortcuts(viewer));
  return (
    <>
      <div class="segment-easel">
        <Toolbar viewer={viewer} />
        <div class="segment-view">
          <Stage viewer={viewer} />
          <div class="segment-messages stack">
            <Faults viewer={viewer} />
            <Advice viewer={viewer} />
          </div>
        </div>
        <PlaneBar viewer={viewer} />
        <StatusBar viewer={viewer} />
      </div>
      <div class="segment-panels">
        <ClassPanel studio={studio} />
        <OverlayPanel studio={studio} />
        <ContrastPanel viewer={viewer} />
      </div>
    </>
  );
}
