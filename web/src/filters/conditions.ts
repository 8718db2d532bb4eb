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

const NUMBER = /^-?\d*\.?\d+$/;
const DAY = /^\d{4}-\d\d-\d\d$/;
const MOMENT = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$/;

/** Other text, such as 31/03/2024 or 1,000, would be compared letter by letter. */
export function isBound(text: string): boolean {
  return NUMBER.test(text) || (MOMENT.test(text) && !Number.isNaN(Date.parse(text)));
}

/** The tests that typed text may stand for, any of which can hold. "007" is only text. */
function equalities(text: string): Filter[] {
  if (DAY.test(text) && isBound(text)) return [{ $eq: text }, { $gte: text, $lte: text }];
  if (/^(true|false)$/i.test(text)) return [{ $in: [text, text.toLowerCase() === "true"] }];
  return [{ $in: NUMBER.test(text) && !/^-?0\d/.test(text) ? [text, Number(text)] : [text] }];
}

function clause([field, test, text]: Condition): Filter {
  const bound = NUMBER.test(text) ? Number(text) : text;
  if (test === "is at least") return { [field]: { $gte: bound } };
  if (test === "is at most") return { [field]: { $lte: bound } };
  const equal =
    field === TAGS
      ? { [TAGS]: text }
      : { $or: equalities(text).map((each) => ({ [field]: each })) };
  return test === "is" ? equal : { $not: equal };
}

export function toFilter(conditions: Condition[]): Filter | undefined {
  return conditions.length ? { $and: conditions.map(clause) } : undefined;
}
