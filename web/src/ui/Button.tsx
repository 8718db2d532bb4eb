import "./Button.css";
import { LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ButtonHTMLAttributes } from "preact";

export type ButtonProps = Omit<ButtonHTMLAttributes, "icon" | "class"> & {
  kind?: "plain" | "primary" | "quiet" | "danger";
  icon?: LucideIcon;
  /** Shows a spinner and ignores clicks. Unlike `disabled`, it keeps the focus. */
  busy?: boolean;
};

export function Button({ kind = "plain", icon, busy, onClick, children, ...rest }: ButtonProps) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      class={`button ${kind}`}
      aria-busy={busy}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {Icon && <Icon size={16} class={busy ? "spin" : undefined} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button kind="quiet" aria-label={label} title={label} {...rest} />;
}
