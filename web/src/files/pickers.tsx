import "./pickers.css";
import { FolderInput } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Button, type ButtonProps } from "../ui/Button";
import { toastError } from "../ui/toasts";
import { chosen, dropped, type Picked } from "./picked";

interface PickProps extends ButtonProps {
  pick: "file" | "files" | "folder";
  onPick: (picked: Picked) => void;
}

/** A button that opens the browser's file or folder chooser. */
export function PickButton({ pick, onPick, ...button }: PickProps) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button {...button} onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        hidden
        multiple={pick === "files"}
        {...{ webkitdirectory: pick === "folder" }}
        onChange={({ currentTarget }) => {
          chosen(currentTarget.files ?? [])
            .then(onPick)
            .catch(toastError);
          currentTarget.value = "";
        }}
      />
    </>
  );
}

/** While it is rendered, the whole window takes dropped files and folders. */
export function DropTarget({ label, onPick }: { label: string; onPick: (picked: Picked) => void }) {
  const [over, setOver] = useState(false);
  const [reading, setReading] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const listen = (name: "dragover" | "drop", handle: (transfer: DataTransfer) => void) =>
      addEventListener(
        name,
        (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault();
          handle(event.dataTransfer);
        },
        listening,
      );
    listen("dragover", () => setOver(true));
    listen("drop", (transfer) => {
      setOver(false);
      setReading(true);
      dropped(transfer)
        .then(onPick)
        .catch(toastError)
        .finally(() => setReading(false));
    });
    addEventListener("dragleave", (event) => event.relatedTarget || setOver(false), listening);
    return () => listening.abort();
  }, [onPick]);
  return over || reading ? (
    <div class="drop-target">
      <FolderInput size={40} />
      {reading ? "Listing the files…" : label}
    </div>
  ) : null;
}
