/** The marks being gathered on a session's page, and playing or undoing a round. */

import { useMutation } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { addMarks, reloadSession, undoRound } from "../api/sessions";
import type { Session } from "../api/types";

/** 1 is relevant, -1 is not, and 0 takes back an earlier mark. */
export type Grade = -1 | 0 | 1;
export type Kind = "item" | "tag";
export type Marks = Record<Kind, ReadonlyMap<string, Grade>>;

const NONE: Marks = { item: new Map(), tag: new Map() };

export type Rounds = ReturnType<typeof useRounds>;

export function useRounds(session: Session) {
  const [steps, setSteps] = useState([NONE]);
  const pending = steps.at(-1) ?? NONE;
  const change = useMutation({
    mutationFn: (call: () => Promise<Session>) => call(),
    onSuccess: () => setSteps([NONE]),
    // Another tab may have played a round. The marks stay, to be sent again.
    onError: () => reloadSession(session.id),
  });
  const busy = change.isPending;
  const count = pending.item.size + pending.tag.size;

  /** No grade drops the marks that were waiting to be sent. */
  const mark = (kind: Kind, names: string[], grade?: Grade) => {
    if (busy) return;
    setSteps((earlier) => {
      const last = earlier.at(-1) ?? NONE;
      const grades = new Map(last[kind]);
      for (const name of names) grade === undefined ? grades.delete(name) : grades.set(name, grade);
      return [...earlier, { ...last, [kind]: grades }];
    });
  };

  return {
    pending,
    count,
    busy,
    canUndo: steps.length > 1 || session.round > 0,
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
      if (steps.length > 1) setSteps(steps.slice(0, -1));
      else if (session.round) change.mutate(() => undoRound(session));
    },
  };
}
