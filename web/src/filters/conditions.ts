/** A filter as a list of plain conditions, kept in the address as "where" values. */

import type { Filter } from "../api/items";
import { route, setQuery } from "../shell/route";

export const TAGS = "tags";
export const TESTS = ["is", "is not", "is at least", "is at most"] as const;
export type Test = (typeof TESTS)[number];
export type Condition = [field: string, test: Test, value: string];

function isCondition(value: unknown): value is Condition {
  return (
    Array.isArray(value) &&
    value.length === 3 &&
    value.every((part) => typeof part === "string") &&
    TESTS.includes(value[1] as Test)
  );
}

export function spellConditions(conditions: Condition[]): string | undefined {
  return conditions.length ? JSON.stringify(conditions) : undefined;
}

export function currentConditions(): Condition[] {
  try {
    return JSON.parse(route.value.query.get("where") ?? "[]").filter(isCondition);
  } catch {
    // The link was cut short. No chip is shown, so no filter seems to hold.
    return [];
  }
}

export function setConditions(conditions: Condition[]) {
  setQuery({ where: spellConditions(conditions) });
}

export function describe([field, test, value]: Condition): string {
  if (field !== TAGS) return `${field} ${test} ${value}`;
  return test === "is" ? value : `not ${value}`;
}

/** What typed text may stand for, the text itself first. "007" is only text. */
function readings(text: string): unknown[] {
  if (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return [text, Number(text)];
  return text === "true" || text === "false" ? [text, text === "true"] : [text];
}

export function toFilter(conditions: Condition[]): Filter | undefined {
  const parts = conditions.map(([field, test, text]) => {
    const values = field === TAGS ? [text] : readings(text);
    const bound = Number.isFinite(Number(text)) ? Number(text) : text;
    const operators = {
      is: { $in: values },
      "is not": { $nin: values },
      "is at least": { $gte: bound },
      "is at most": { $lte: bound },
    };
    return { [field]: operators[test] };
  });
  return parts.length ? { $and: parts } : undefined;
}
