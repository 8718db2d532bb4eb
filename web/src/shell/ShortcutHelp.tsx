import { Dialog } from "../ui/Dialog";
import { shortcutsInForce } from "./shortcuts";

const NAMES: Record<string, string> = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  " ": "Space",
  mod: navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl",
};

function spell(key: string): string {
  const parts = key.startsWith("mod+") ? key.split("+") : [key];
  return parts.map((part) => NAMES[part] ?? part.replace(/^./, (c) => c.toUpperCase())).join(" ");
}

export function ShortcutHelp({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keys on this screen" onClose={onClose}>
      <dl class="shortcuts">
        {shortcutsInForce().map(({ keys, does }) => (
          <div key={does} class="row">
            <dt class="grow">{does}</dt>
            <dd class="row wrap">
              {keys.map((key) => (
                <kbd key={key}>{spell(key)}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
