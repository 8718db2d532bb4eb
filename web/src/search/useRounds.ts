/** The marks being gathered on a session's page, and playing or undoing a round. */

import { useMutation } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { addMarks, reloadSession, undoRound } from "../api/sessions";
import type { Session } from "../api/types";

/** 1 is relevant, -1 is not, and 0 takes back an earlier mark. */
export type Grade = -1 | 0 | 1;
export type Kind = "item" | "tag";

/** No grade drops the marks that were waiting to be sent. */
type Step = [kind: Kind, names: string[], grade?: Grade];

function outcomeOf(steps: Step[]): Record<Kind, ReadonlyMap<string, Grade>> {
  const marks = { item: new Map<string, Grade>(), tag: new Map<string, Grade>() };
  for (const [kind, names, grade] of steps) {
    for (const name of names)
      grade == null ? marks[kind].delete(name) : marks[kind].set(name, grade);
  }
  return marks;
}

/** They are kept with the tab, so that Back or a reload loses none. */
function useSteps(session: string) {
  const key = `pathwood-marks-${session}`;
  const [steps, setSteps] = useState<Step[]>(() => JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  const keep = (latest: Step[]) => {
    sessionStorage.setItem(key, JSON.stringify(latest));
    setSteps(latest);
  };
  return [steps, keep] as const;
}

export type Rounds = ReturnType<typeof useRounds>;

export function useRounds(session: Session) {
  const [steps, setSteps] = useSteps(session.id);
  const pending = outcomeOf(steps);
  const change = useMutation({
    mutationFn: (call: () => Promise<Session>) => call(),
    onSuccess: () => setSteps([]),
    // Another tab may have played a round. The marks stay, to be sent again.
    onError: () => reloadSession(session.id),
  });
  const busy = change.isPending;
  const count = pending.item.size + pending.tag.size;

  const mark = (...step: Step) => {
    if (!busy) setSteps([...steps, step]);
  };

  return {
    pending,
    count,
    busy,
    canUndo: steps.length > 0 || session.round > 0,
    mark,
    toggle(kind: Kind, name: string, grade: Grade) {
      mark(kind, [name], pending[kind].get(name) === grade ? undefined : grade);
    },
    /** Sends the marks that wait, if any, and then goes on. */
    play({ words, next }: { words?: string; next?: () => void } = {}) {
      if (busy) return;
      if (!count && !words) return next?.();
      const marks = [
        ...[...pending.item].map(([item, grade]) => ({ item, grade })),
        ...[...pending.tag].map(([tag, grade]) => ({ tag, grade })),
      ];
      const examples = words ? [{ text: words }] : [];
      change.mutate(() => addMarks(session, { marks, examples }), { onSuccess: next });
    },
    /** Takes back the last mark that has not been sent, or else the last round. */
    undo() {
      if (busy) return;
      if (steps.length) setSteps(steps.slice(0, -1));
      else if (session.round) change.mutate(() => undoRound(session));
    },
  };
}
