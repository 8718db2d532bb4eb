/** A short message at the foot of the page. Each takes the place of the last. */

import "./toasts.css";
import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { Button, IconButton } from "./Button";

interface Toast {
  message: string;
  failed?: boolean;
  action?: { label: string; run: () => void };
}

const SHOWN_MS = 8000;
const shown = signal<Toast | undefined>(undefined);

export function toast(message: string, action?: Toast["action"]) {
  shown.value = { message, action };
}

export function toastError(error: unknown) {
  shown.value = { message: error instanceof Error ? error.message : String(error), failed: true };
}

export function clearError() {
  if (shown.value?.failed) dismiss();
}

addEventListener("hashchange", clearError);

function dismiss() {
  shown.value = undefined;
}

export function Toasts() {
  const now = shown.value;
  const layer = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Showing it again puts it above any dialog that has opened since.
    layer.current?.hidePopover();
    layer.current?.showPopover();
    if (!now || now.failed) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [now]);
  return (
    <div ref={layer} class="toasts" role="status" popover="manual">
      {now && (
        <div class={`toast row ${now.failed ? "failed" : ""}`}>
          {now.failed ? <CircleAlert size={18} /> : <CircleCheck size={18} />}
          <p class="grow">{now.message}</p>
          {now.action && (
            <Button
              onClick={() => {
                dismiss();
                now.action?.run();
              }}
            >
              {now.action.label}
            </Button>
          )}
          <IconButton icon={X} label="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
