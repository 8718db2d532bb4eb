import "./Chip.css";
import { type LucideIcon, X } from "lucide-preact";

interface Content {
  text: string;
  icon?: LucideIcon;
  /** A count or a confidence, after the text. */
  note?: string;
}

function Inside({ text, icon: Icon, note }: Content) {
  return (
    <>
      {Icon && <Icon size={14} />}
      <bdi class="clip">{text}</bdi>
      {note && <span class="muted small"> {note}</span>}
    </>
  );
}

interface Props extends Content {
  look?: "yes" | "no";
  onRemove?: () => void;
}

export function Chip({ look, onRemove, ...content }: Props) {
  return (
    <span class={`chip ${look ?? ""}`}>
      <Inside {...content} />
      {onRemove && (
        <button type="button" aria-label={`Remove ${content.text}`} onClick={onRemove}>
          <X size={14} />
        </button>
      )}
    </span>
  );
}

export function ChipButton({ onClick, ...content }: Content & { onClick: () => void }) {
  return (
    <button type="button" class="chip" onClick={onClick}>
      <Inside {...content} />
    </button>
  );
}
