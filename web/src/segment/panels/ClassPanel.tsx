import { useMutation } from "@tanstack/preact-query";
import { Eye, EyeOff, Pencil, Plus, Trash2 } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, IconButton } from "../../ui/Button";
import { className } from "../Classes";
import type { ClassStyle } from "../calls";
import type { Studio } from "../Studio";

export function ClassPanel({ studio }: { studio: Studio }) {
  const { classes } = studio;
  const [renaming, setRenaming] = useState<number>();
  const add = useMutation({
    mutationFn: (label: number) => classes.add(label),
    onSuccess: (_, label) => {
      studio.choose(label);
      setRenaming(label);
    },
  });
  const next = classes.nextLabel;
  return (
    <section class="stack" aria-label="Classes">
      <div class="row">
        <h2 class="grow">Classes</h2>
        <Button
          kind="quiet"
          icon={Plus}
          busy={add.isPending}
          disabled={!next}
          onClick={() => next && add.mutate(next)}
        >
          Add a class
        </Button>
      </div>
      <ul class="class-list">
        {classes.all.value.map((style, index) => (
          <ClassRow
            key={style.label}
            studio={studio}
            style={style}
            place={index + 1}
            renaming={renaming === style.label}
            onRename={(begins) => setRenaming(begins ? style.label : undefined)}
          />
        ))}
      </ul>
    </section>
  );
}

interface RowProps {
  studio: Studio;
  style: ClassStyle;
  place: number;
  renaming: boolean;
  onRename: (begins: boolean) => void;
}

function ClassRow({ studio, style, place, renaming, onRename }: RowProps) {
  const { classes } = studio;
  const [name, { label }] = [className(style), style];
  const hidden = classes.hidden.value.has(label);
  const removable = classes.all.value.length > 2 && !classes.used.value.has(label);
  return (
    <li class={classes.chosen.value === style ? "row chosen" : "row"}>
      <input
        type="color"
        aria-label={`Colour of ${name}`}
        title="Change the colour"
        value={style.colour}
        onInput={(event) => classes.show({ ...style, colour: event.currentTarget.value })}
        onChange={(event) => classes.change({ ...style, colour: event.currentTarget.value })}
      />
      {place < 10 && <kbd title="The key that chooses it">{place}</kbd>}
      {renaming ? (
        <NameField
          name={name}
          onDone={(given) => {
            onRename(false);
            if (given && given !== name) classes.change({ ...style, name: given });
          }}
        />
      ) : (
        <button
          type="button"
          class="class-name row grow"
          aria-pressed={classes.chosen.value === style}
          title={`Paint ${name}. It is ${label} in masks.`}
          onClick={() => studio.choose(label)}
          onDblClick={() => onRename(true)}
        >
          <span class="clip">{name}</span>
        </button>
      )}
      {removable && (
        <IconButton icon={Trash2} label={`Remove ${name}`} onClick={() => classes.remove(label)} />
      )}
      <IconButton icon={Pencil} label={`Rename ${name}`} onClick={() => onRename(true)} />
      <IconButton
        icon={hidden ? EyeOff : Eye}
        label={`${hidden ? "Show" : "Hide"} ${name} in the mask`}
        onClick={() => classes.toggle(label)}
      />
    </li>
  );
}

function NameField({ name, onDone }: { name: string; onDone: (name: string) => void }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);
  return (
    <input
      ref={field}
      class="grow"
      aria-label="Name of the class"
      maxLength={100}
      defaultValue={name}
      onBlur={(event) => onDone(event.currentTarget.value.trim())}
      onKeyDown={(event) => {
        const { key, currentTarget: input } = event;
        if (key === "Escape") input.value = name;
        if (key !== "Escape" && (key !== "Enter" || event.isComposing)) return;
        // Otherwise Enter would go on to press the button.
        event.preventDefault();
        input.parentElement?.querySelector("button")?.focus();
      }}
    />
  );
}
