import "./items.css";
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Collection, Item } from "../api/types";
import { Picture } from "./Picture";

interface Props {
  collection: Collection;
  id: string;
  item?: Item;
  onClick: () => void;
  /** What a screen reader says after the item. */
  state?: string;
  look?: string;
  children?: ComponentChildren;
}

export function Tile({ collection, id, item, onClick, state, look = "", children }: Props) {
  return (
    <li class={`tile ${look}`} data-id={id}>
      <button type="button" class="tile-face" title={id} onClick={onClick}>
        <Picture collection={collection} id={id} item={item} />
        {state && <span class="for-readers">{state}</span>}
      </button>
      {children}
    </li>
  );
}

interface ToolProps {
  icon: LucideIcon;
  label: string;
  /** Its corner, and any other class. */
  look: string;
  pressed?: boolean;
  onClick: () => void;
}

/** A button on a tile. Tab passes it by, so each needs a shortcut as well. */
export function TileTool({ icon: Icon, label, look, pressed, onClick }: ToolProps) {
  return (
    <button
      type="button"
      class={`tile-tool ${look}`}
      tabIndex={-1}
      aria-label={label}
      aria-pressed={pressed}
      title={label}
      onClick={onClick}
    >
      <Icon size={16} strokeWidth={2.5} />
    </button>
  );
}
