import "./shell.css";
import { Brush, Images, Keyboard, LogOut, Moon, Search, Sun, Tags } from "lucide-preact";
import { useState } from "preact/hooks";
import { connection } from "../api/client";
import { CollectionsScreen } from "../collections/CollectionsScreen";
import { SearchScreen } from "../search/SearchScreen";
import { SegmentScreen } from "../segment/SegmentScreen";
import { TagsScreen } from "../tags/TagsScreen";
import { IconButton } from "../ui/Button";
import { Toasts, toastError } from "../ui/toasts";
import { isSignedIn, LostConnection, SignIn, signOut } from "./access";
import { link, route } from "./route";
import { ShortcutHelp } from "./ShortcutHelp";
import { useShortcuts } from "./shortcuts";
import { switchTheme, theme } from "./theme";

const SCREENS = [
  { name: "collections", label: "Collections", icon: Images, View: CollectionsScreen },
  { name: "search", label: "Search", icon: Search, View: SearchScreen },
  { name: "tags", label: "Tags", icon: Tags, View: TagsScreen },
  { name: "segment", label: "Segment", icon: Brush, View: SegmentScreen },
] as const;

export function App() {
  const [helping, setHelping] = useState(false);
  const shown = SCREENS.find(({ name }) => name === route.value.path[0]) ?? SCREENS[0];
  const dark = theme.value === "dark";
  useShortcuts([{ keys: ["?"], does: "Show these keys", run: () => setHelping(true) }]);
  if (connection.value === "locked") return <SignIn />;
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
          {isSignedIn() && (
            <IconButton
              icon={LogOut}
              label="Sign out"
              onClick={() => signOut().catch(toastError)}
            />
          )}
        </div>
      </nav>
      <shown.View />
      {helping && <ShortcutHelp onClose={() => setHelping(false)} />}
      {connection.value === "lost" && <LostConnection />}
      <Toasts />
    </div>
  );
}
