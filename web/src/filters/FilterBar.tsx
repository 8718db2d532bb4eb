import "./filters.css";
import { useQuery } from "@tanstack/preact-query";
import { ListFilter } from "lucide-preact";
import { useState } from "preact/hooks";
import { countQuery, facetsQuery } from "../api/items";
import { useShortcuts } from "../shell/shortcuts";
import { Button } from "../ui/Button";
import { Chip, ChipButton } from "../ui/Chip";
import { counted, number } from "../ui/wording";
import { ConditionDialog } from "./ConditionDialog";
import {
  type Condition,
  currentConditions,
  describe,
  setConditions,
  TAGS,
  toFilter,
} from "./conditions";

const OFFERED_TAGS = 14;

/** The conditions in force, the commonest tags to narrow by, and how many items match. */
export function FilterBar({ collection }: { collection: string }) {
  const [adding, setAdding] = useState(false);
  const conditions = currentConditions();
  const filter = toFilter(conditions);
  const count = useQuery(countQuery(collection, filter)).data;
  const tags = useQuery(facetsQuery(collection, TAGS, filter)).data ?? [];
  const add = (condition: Condition) => setConditions([...conditions, condition]);
  const chosen = conditions.flatMap(([field, , value]) => (field === TAGS ? value : []));
  useShortcuts([{ keys: ["f"], does: "Add a filter", run: () => setAdding(true) }]);
  return (
    <div class="filter-bar row">
      <Button icon={ListFilter} onClick={() => setAdding(true)}>
        Filter
      </Button>
      <div class="filter-chips grow">
        {conditions.map((condition) => (
          <Chip
            key={condition.join()}
            look="yes"
            text={describe(condition)}
            onRemove={() => setConditions(conditions.filter((each) => each !== condition))}
          />
        ))}
        {tags
          .filter(({ value }) => !chosen.includes(value))
          .slice(0, OFFERED_TAGS)
          .map(({ value, count }) => (
            <ChipButton
              key={value}
              text={value}
              note={number(count)}
              onClick={() => add([TAGS, "is", value])}
            />
          ))}
      </div>
      <span class="muted" role="status">
        {count !== undefined && counted(count, "item")}
      </span>
      {adding && (
        <ConditionDialog collection={collection} onAdd={add} onClose={() => setAdding(false)} />
      )}
    </div>
  );
}
