import "./Dialog.css";
import { useMutation } from "@tanstack/preact-query";
import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button, IconButton } from "./Button";
import { Notice } from "./states";

interface Props {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children?: ComponentChildren;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, onClose, wide, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input:not([hidden]), select")?.focus();
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={dialog} class={wide ? "wide" : ""} aria-labelledby={heading} onClose={onClose}>
      <div class="dialog-header row">
        <h2 id={heading} class="grow">
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}

interface FormProps extends Props {
  /** The label of the button that submits. */
  action: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes when this succeeds, and shows the error when it fails. */
  onSubmit: () => Promise<unknown>;
}

/** A form, or a question to confirm. */
export function FormDialog({ action, danger, disabled, onSubmit, children, ...frame }: FormProps) {
  // A mutation takes new options only after a paint, and Enter may come sooner.
  const submit = useMutation({
    mutationFn: (run: typeof onSubmit) => run(),
    meta: { inline: true },
  });
  return (
    <Dialog {...frame}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          submit.mutate(onSubmit, { onSuccess: frame.onClose });
        }}
      >
        {children}
        {submit.error && <Notice kind="error">{submit.error.message}</Notice>}
        <div class="dialog-actions row">
          <Button onClick={frame.onClose}>Cancel</Button>
          <Button
            type="submit"
            kind={danger ? "danger" : "primary"}
            busy={submit.isPending}
            disabled={disabled}
          >
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
