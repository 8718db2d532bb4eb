/** Working through a list of tags. The next shows at once, and verdicts are sent in order. */

import { useMutation } from "@tanstack/preact-query";
import { useEffect, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { refresh } from "../api/collections";
import { reviewTag } from "../api/tags";
import type { PendingTag } from "../api/types";

export type Answer = "yes" | "no" | "skip";

export function useDeck(
  collection: string,
  cards: PendingTag[],
  takeBack: (card: PendingTag) => Promise<unknown>,
) {
  const [answers, setAnswers] = useState<Answer[]>([]);
  const send = useMutation({
    scope: { id: "verdicts" },
    mutationFn: ({ call }: { place: number; call: () => Promise<unknown> }) => call(),
    // What was not stored is asked again, unless its item has been deleted.
    onError(error, { place }) {
      const gone = error instanceof ApiError && error.reason === "NOT_FOUND";
      setAnswers((given) =>
        gone ? given.map((each, at) => (at === place ? "skip" : each)) : given.slice(0, place),
      );
    },
  });
  useEffect(() => () => void refresh(collection), [collection]);
  const place = answers.length;
  return {
    answers,
    record(answer: Answer) {
      const card = cards[place];
      if (!card) return;
      setAnswers([...answers, answer]);
      if (answer === "skip") return;
      send.mutate({ place, call: () => reviewTag(collection, card, answer === "yes") });
    },
    undo() {
      const card = cards[place - 1];
      if (!card) return;
      setAnswers(answers.slice(0, -1));
      if (answers.at(-1) !== "skip") send.mutate({ place, call: () => takeBack(card) });
    },
  };
}
