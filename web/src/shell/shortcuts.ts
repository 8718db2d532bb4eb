/** Keys that work anywhere on a screen. The help lists those that are in force. */

import { useLayoutEffect, useRef } from "preact/hooks";

export interface Shortcut {
  /** Values of KeyboardEvent.key, letters in lower case, perhaps after "mod+" or "mod+shift+". */
  keys: string[];
  does: string;
  /** Left out for a key that is handled elsewhere, and only listed. */
  run?: (key: string) => void;
}

const inForce = new Set<{ current: Shortcut[] }>();

export function useShortcuts(shortcuts: Shortcut[]) {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;
  useLayoutEffect(() => {
    inForce.add(latest);
    return () => void inForce.delete(latest);
  }, []);
}

export function shortcutsInForce(): Shortcut[] {
  return [...inForce].flatMap((each) => each.current);
}

function belongsToTarget({ target, key }: KeyboardEvent): boolean {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog")) return true;
  if (target.matches("[type=radio], [type=range], [type=checkbox]")) {
    return key === " " || key.startsWith("Arrow");
  }
  if (target.matches("input, select, textarea")) return true;
  if (key === "Enter" && target.closest(".tile, .keyword")) return false;
  return target.matches("a, button, summary") && (key === "Enter" || key === " ");
}

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || belongsToTarget(event)) return;
  const plain = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const key =
    event.ctrlKey || event.metaKey ? `mod+${event.shiftKey ? "shift+" : ""}${plain}` : plain;
  const run = shortcutsInForce().findLast((each) => each.keys.includes(key))?.run;
  if (run) {
    event.preventDefault();
    run(key);
  }
});
