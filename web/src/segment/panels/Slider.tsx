import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  /** For screen readers, where the label alone is ambiguous. */
  fullLabel?: string;
  value: number;
  min?: number;
  max: number;
  step?: number;
  /** The value in words. It is shown, unless there are children. */
  reading?: string;
  onChange: (value: number) => void;
  children?: ComponentChildren;
}

export function Slider({
  label,
  fullLabel,
  reading,
  onChange,
  children,
  min = 0,
  ...range
}: Props) {
  const { max, step, value } = range;
  return (
    <div class="slider row">
      <label class="row grow">
        <span>{label}</span>
        <input
          type="range"
          class="grow"
          aria-label={fullLabel}
          aria-valuetext={reading}
          {...{ min, max, step, value }}
          onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
        />
      </label>
      {children ?? <span class="slider-reading muted">{reading}</span>}
    </div>
  );
}

interface NumberProps {
  label: string;
  value: number;
  onChange: (value: number) => void;
}

/** Beside a slider, for an exact value. It shows the true one again if it is given a wrong one. */
export function ExactValue({ label, value, onChange }: NumberProps) {
  const field = useRef<HTMLInputElement>(null);
  const show = () => {
    if (field.current) field.current.valueAsNumber = value;
  };
  // As a prop, the value would replace what is being typed at every render.
  useLayoutEffect(show, [value]);
  return (
    <input
      ref={field}
      type="number"
      step="any"
      aria-label={label}
      onChange={(event) => {
        const typed = event.currentTarget.valueAsNumber;
        show();
        if (Number.isFinite(typed)) onChange(typed);
      }}
    />
  );
}
