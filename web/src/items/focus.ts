/** Moving between the tiles on a screen by keyboard, however they are laid out. */

import type { Shortcut } from "../shell/shortcuts";

function faces(): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(".tile-face")];
}

export function focusedId(): string | undefined {
  return document.activeElement?.closest<HTMLElement>(".tile")?.dataset.id;
}

/** Presses the button that lies on the focused tile. */
export function pressTool() {
  document.activeElement?.closest(".tile")?.querySelector<HTMLElement>(".tile-tool")?.click();
}

export function focusFirstTile() {
  faces()[0]?.focus({ preventScroll: true });
}

/** The closest tile of the next row, among tiles in the order that they would be passed. */
function inNextRow(from: HTMLElement, others: HTMLElement[]): HTMLElement | undefined {
  const { top, left } = from.getBoundingClientRect();
  const places = others.map((face) => ({ face, box: face.getBoundingClientRect() }));
  const row = places.find(({ box }) => box.top !== top)?.box.top;
  return places
    .filter(({ box }) => box.top === row)
    .sort((a, b) => Math.abs(a.box.left - left) - Math.abs(b.box.left - left))[0]?.face;
}

export function moveFocus(key: string) {
  const all = faces();
  const at = all.findIndex((face) => face.parentElement?.contains(document.activeElement));
  const from = all[at];
  if (!from) return all.find((face) => face.getBoundingClientRect().top > 0)?.focus();
  const ahead = ["ArrowRight", "ArrowDown"].includes(key);
  const others = ahead ? all.slice(at + 1) : all.slice(0, at).reverse();
  const next = ["ArrowLeft", "ArrowRight"].includes(key) ? others[0] : inNextRow(from, others);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

export const ARROWS: Shortcut = {
  keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
  does: "Move between items",
  run: moveFocus,
};
