import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { cache } from "../api/cache";
import { countQuery, facetsQuery, fieldsQuery } from "../api/items";
import { ChipButton } from "../ui/Chip";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/fields";
import { number } from "../ui/wording";
import { type Condition, isBound, TAGS, TESTS, type Test, toFilter } from "./conditions";

const OFFERED_VALUES = 16;

interface Props {
  collection: string;
  onAdd: (condition: Condition) => void;
  onClose: () => void;
}

export function ConditionDialog({ collection, onAdd, onClose }: Props) {
  const [field, setField] = useState(TAGS);
  const [test, setTest] = useState<Test>("is");
  const [typed, setTyped] = useState("");
  const fields = useQuery(fieldsQuery(collection)).data ?? [];
  const offered = (useQuery(facetsQuery(collection, field)).data ?? [])
    .filter(({ value }) => value.toLowerCase().includes(typed.trim().toLowerCase()))
    .slice(0, OFFERED_VALUES);
  const bounded = test.includes(" at ");
  const submit = async () => {
    const condition: Condition = [field, test, typed.trim()];
    if (bounded && !isBound(typed.trim())) {
      throw new Error("Write a number as 1200.5, or a date as 2024-03-31.");
    }
    // A condition that the server refuses is reported here, where it can be changed.
    await cache.fetchQuery(countQuery(collection, toFilter([condition])));
    onAdd(condition);
  };
  return (
    <FormDialog
      title="Add a filter"
      action="Add filter"
      disabled={!typed.trim()}
      onSubmit={submit}
      onClose={onClose}
    >
      <div class="condition">
        <Field label="Field">
          <select
            value={field}
            onChange={({ currentTarget }) => {
              setField(currentTarget.value);
              setTest("is");
            }}
          >
            <option value={TAGS}>Tag</option>
            {fields.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Test">
          <select value={test} onChange={(event) => setTest(event.currentTarget.value as Test)}>
            {TESTS.slice(0, field === TAGS ? 2 : undefined).map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
      </div>
      <Field
        label="Value"
        hint={bounded ? "A number, or a date written as 2024-03-31." : undefined}
      >
        <input value={typed} onInput={(event) => setTyped(event.currentTarget.value)} />
      </Field>
      <div class="chips condition-values">
        {offered.map(({ value, count }) => (
          <ChipButton
            key={value}
            text={value}
            note={`(${number(count)})`}
            onClick={() => setTyped(value)}
          />
        ))}
      </div>
    </FormDialog>
  );
}
