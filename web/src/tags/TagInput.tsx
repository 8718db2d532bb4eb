import { useQuery } from "@tanstack/preact-query";
import { useId } from "preact/hooks";
import { vocabularyQuery } from "../api/tags";

const OFFERED = 20;

interface Props {
  collection: string;
  value: string;
  onInput: (value: string) => void;
  /** Also its label, where it has no other. */
  placeholder?: string;
}

/** A field that offers the collection's tags, and takes a new one too. */
export function TagInput({ collection, value, onInput, placeholder }: Props) {
  const list = useId();
  const offered = useQuery({ ...vocabularyQuery(collection), enabled: !!value })
    .data?.filter(({ name }) => name.toLowerCase().includes(value.toLowerCase()))
    .slice(0, OFFERED);
  return (
    <>
      <input
        class={placeholder && "grow"}
        required
        list={list}
        aria-label={placeholder}
        placeholder={placeholder}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <datalist id={list}>
        {offered?.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}
