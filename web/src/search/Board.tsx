import { useQuery } from "@tanstack/preact-query";
import { Check, RefreshCw, SearchX, Undo2, X } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { itemsQuery } from "../api/items";
import type { Collection, Hit, Session } from "../api/types";
import { ARROWS, focusedId, focusFirstTile, moveFocus } from "../items/focus";
import { ItemViewer } from "../items/ItemViewer";
import { useShortcuts } from "../shell/shortcuts";
import { Button } from "../ui/Button";
import { Empty } from "../ui/states";
import { counted } from "../ui/wording";
import { KeywordQuestions, MarkButtons, MarkTile } from "./marking";
import { Summary } from "./Summary";
import type { Grade, Rounds } from "./useRounds";

interface Props {
  collection: Collection;
  session: Session;
  rounds: Rounds;
}

/** A session's page: its questions and its results, any of which can be marked. */
export function Board({ collection, session, rounds }: Props) {
  const { to_judge = [], results = [], tags_to_judge = [] } = session.page ?? {};
  const [viewed, setViewed] = useState<string>();
  const ids = [...new Set([...to_judge, ...results].map(({ id }) => id))];
  const items = useQuery({
    ...itemsQuery(collection.name, ids),
    enabled: !collection.encoder,
  }).data;
  const scroller = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, 0);
    focusFirstTile();
  }, [session.revision]);

  const markFocused = (grade: Grade) => {
    if (rounds.busy) return;
    const id = focusedId();
    if (id) rounds.mark("item", [id], grade);
    moveFocus("ArrowRight");
  };
  const stepViewer = (by: number) => setViewed((id = "") => ids[ids.indexOf(id) + by] ?? id);
  const markViewed = (id: string, grade: Grade) => {
    rounds.mark("item", [id], grade);
    stepViewer(1);
  };
  useShortcuts([
    ARROWS,
    { keys: ["y"], does: "Yes, like this", run: () => markFocused(1) },
    { keys: ["n"], does: "No, not like this", run: () => markFocused(-1) },
    { keys: ["v"], does: "View the item", run: () => setViewed(focusedId()) },
    { keys: ["Enter"], does: "Update the results", run: () => rounds.play() },
    { keys: ["u", "mod+z"], does: "Undo", run: rounds.undo },
  ]);

  const tiles = (hits: Hit[]) =>
    hits.map(({ id }) => (
      <MarkTile
        key={id}
        collection={collection}
        id={id}
        item={items?.find((item) => item.id === id)}
        rounds={rounds}
        onView={() => setViewed(id)}
      />
    ));
  const unanswered = to_judge.map(({ id }) => id).filter((id) => !rounds.pending.item.has(id));
  return (
    <div class="board">
      <Summary collection={collection} session={session} rounds={rounds} />
      <div ref={scroller} class="scroll stack" aria-busy={rounds.busy}>
        {to_judge.length > 0 && (
          <section class="questions card stack" aria-label="Questions">
            <div class="row wrap">
              <h2>Are these what you want?</h2>
              <p class="muted grow board-hint">Your answers to these teach the most.</p>
              <Button
                kind="quiet"
                disabled={!unanswered.length}
                onClick={() => rounds.mark("item", unanswered, -1)}
              >
                No to {unanswered.length < to_judge.length ? "the rest" : "all"}
              </Button>
            </div>
            <ul class="tiles">{tiles(to_judge)}</ul>
            <KeywordQuestions tags={tags_to_judge} rounds={rounds} />
          </section>
        )}
        {results.length ? (
          <section class="results stack" aria-label="Best matches">
            <h2>Best matches</h2>
            <ul class="tiles">{tiles(results)}</ul>
          </section>
        ) : (
          <Empty
            icon={SearchX}
            title="There is nothing left to show"
            hint="Every item within this search has been marked."
          />
        )}
      </div>
      <RoundBar session={session} rounds={rounds} />
      {viewed && (
        <ItemViewer
          collection={collection}
          id={viewed}
          onStep={stepViewer}
          keys={{ y: () => markViewed(viewed, 1), n: () => markViewed(viewed, -1) }}
          onClose={() => setViewed(undefined)}
          actions={({ id }) => <MarkButtons id={id} rounds={rounds} />}
        />
      )}
    </div>
  );
}

function RoundBar({ session, rounds }: Omit<Props, "collection">) {
  const grades = [...rounds.pending.item.values(), ...rounds.pending.tag.values()];
  const given = (grade: Grade) => grades.filter((each) => each === grade).length;
  return (
    <div class="round-bar row">
      <Button kind="quiet" icon={Undo2} disabled={!rounds.canUndo} onClick={rounds.undo}>
        <span class="wide-word">Undo</span>
      </Button>
      <p class="row grow muted" role="status">
        {rounds.count ? (
          <>
            <Check size={16} class="yes" /> {given(1)} yes <X size={16} class="no" /> {given(-1)} no
            {given(0) > 0 && <span class="wide-only">, {given(0)} taken back</span>}
          </>
        ) : (
          <span class="clip">
            {session.round ? `After ${counted(session.round, "round")}` : "No marks yet"}
            <span class="board-hint">
              . Click what you want, or press <kbd>Y</kbd> and <kbd>N</kbd>.
            </span>
          </span>
        )}
      </p>
      <Button
        kind="primary"
        icon={RefreshCw}
        disabled={!rounds.count && !rounds.busy}
        busy={rounds.busy}
        aria-keyshortcuts="Enter"
        onClick={() => rounds.play()}
      >
        Update results <kbd>Enter</kbd>
      </Button>
    </div>
  );
}
