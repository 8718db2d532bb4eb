import "./shell.css";
import { Brush, Keyboard, Moon, Sun } from "lucide-preact";
import { useState } from "preact/hooks";
import { SegmentScreen } from "../segment/SegmentScreen";
import { IconButton } from "../ui/Button";
import { Toasts } from "../ui/toasts";
import { link, route } from "./route";
import { ShortcutHelp } from "./ShortcutHelp";
import { useShortcuts } from "./shortcuts";
import { switchTheme, theme } from "./theme";

const SCREENS = [{ name: "segment", label: "Segment", icon: Brush, View: SegmentScreen }] as const;

export function App() {
  const [helping, setHelping] = useState(false);
  const shown = SCREENS.find(({ name }) => name === route.value.path[0]) ?? SCREENS[0];
  const dark = theme.value === "dark";
  useShortcuts([{ keys: ["?"], does: "Show these keys", run: () => setHelping(true) }]);
  return (
    <div class="app">
      <nav class="rail" aria-label="Screens">
        <img class="wide-only" src="icon.svg" alt="Pathwood" width={32} height={32} />
        {SCREENS.map(({ name, label, icon: Icon }) => (
          <a key={name} href={link([name])} aria-current={name === shown.name ? "page" : undefined}>
            <Icon size={20} />
            {label}
          </a>
        ))}
        <div class="rail-tools">
          <span class="wide-only">
            <IconButton icon={Keyboard} label="Keys" onClick={() => setHelping(true)} />
          </span>
          <IconButton
            icon={dark ? Sun : Moon}
            label={dark ? "Light theme" : "Dark theme"}
            onClick={switchTheme}
          />
        </div>
      </nav>
      <shown.View />
      {helping && <ShortcutHelp onClose={() => setHelping(false)} />}
      <Toasts />
    </div>
  );
}
