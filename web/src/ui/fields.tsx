import "./fields.css";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface FieldProps {
  label: string;
  hint?: string;
  /** One input or select. */
  children: ComponentChildren;
}

export function Field({ label, hint, children }: FieldProps) {
  return (
    <div class="field">
      {/* biome-ignore lint/a11y/noLabelWithoutControl: the control is the child */}
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <p class="muted small">{hint}</p>}
    </div>
  );
}

interface ChoiceProps<Value> {
  label: string;
  options: readonly { value: Value; title: string; hint?: string }[];
  value: Value;
  onChange: (value: Value) => void;
  /** "cards" explain each option; "switch" is one compact row with the label hidden. */
  look?: "cards" | "switch";
}

export function Choice<Value>(props: ChoiceProps<Value>) {
  const { label, options, value, onChange, look = "cards" } = props;
  const group = useId();
  return (
    <fieldset class={`choice-${look}`}>
      <legend class={look === "switch" ? "for-readers" : ""}>{label}</legend>
      {options.map((option) => (
        <label key={option.title}>
          <input
            type="radio"
            name={group}
            checked={option.value === value}
            onChange={() => onChange(option.value)}
          />
          <span>{option.title}</span>
          {option.hint && <span class="muted small">{option.hint}</span>}
        </label>
      ))}
    </fieldset>
  );
}
