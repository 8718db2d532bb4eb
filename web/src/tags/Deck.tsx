import { useQuery } from "@tanstack/preact-query";
import { Check, CheckCheck, SkipForward, Undo2, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { itemsQuery } from "../api/items";
import type { Collection, PendingTag } from "../api/types";
import { Picture } from "../items/Picture";
import { useShortcuts } from "../shell/shortcuts";
import { Button } from "../ui/Button";
import { Chip } from "../ui/Chip";
import { Empty, Loading } from "../ui/states";
import { number } from "../ui/wording";
import { type Answer, useDeck } from "./useDeck";

const BEFORE = 3;
const AFTER = 8;
const LOW = 30;
const ICONS = { yes: Check, no: X, skip: SkipForward };

interface Props {
  collection: Collection;
  cards: PendingTag[];
  /** With those that have not been loaded. */
  total: number;
  explain: (card: PendingTag) => string;
  takeBack: (card: PendingTag) => Promise<unknown>;
  /** Called when few cards are left. */
  onLow?: () => void;
  tools?: ComponentChildren;
  /** What to offer at the end. */
  children: ComponentChildren;
}

/** One tag of one item at a time, to answer with a key. */
export function Deck(props: Props) {
  const { collection, cards, total, explain, takeBack, onLow, tools, children } = props;
  const { answers, record, undo } = useDeck(collection.name, cards, takeBack);
  const place = answers.length;
  const card = cards[place];
  const answer = (given: Answer) => {
    record(given);
    if (cards.length - place < LOW) onLow?.();
  };
  useShortcuts([
    { keys: ["y"], does: "Yes, the tag fits", run: () => answer("yes") },
    { keys: ["n"], does: "No, it does not", run: () => answer("no") },
    { keys: ["s", "ArrowRight"], does: "Skip", run: () => answer("skip") },
    { keys: ["u", "mod+z"], does: "Undo", run: undo },
  ]);
  const tally = (wanted: Answer) => number(answers.filter((each) => each === wanted).length);
  const first = Math.max(0, place - BEFORE);
  return (
    <div class="scroll deck">
      <div class="row deck-tools">
        {tools}
        <p class="grow muted clip">{number(Math.max(0, total - place))} left</p>
        <Button kind="quiet" icon={Undo2} disabled={!place} onClick={undo}>
          Undo
        </Button>
      </div>
      <progress aria-label="Answered" value={place} max={total || 1} />
      {card && (
        <>
          <Question collection={collection} card={card} why={explain(card)} onAnswer={answer} />
          <ul class="deck-strip wide-only" aria-hidden="true">
            {cards.slice(first, first + BEFORE + AFTER + 1).map(({ id, tag }, offset) => {
              const given = answers[first + offset];
              const Icon = given && ICONS[given];
              return (
                <li key={`${id}:${tag}`} class={first + offset === place ? "current" : given}>
                  <Picture collection={collection} id={id} />
                  <span class="row small">
                    {Icon && <Icon size={14} class={given} />}
                    <span class="clip">{tag}</span>
                  </span>
                </li>
              );
            })}
          </ul>
        </>
      )}
      {!card && place < total && <Loading />}
      {!card && place >= total && (
        <Empty
          icon={CheckCheck}
          title="That is all of them"
          hint={`${tally("yes")} accepted, ${tally("no")} rejected and ${tally("skip")} skipped.`}
        >
          {children}
        </Empty>
      )}
    </div>
  );
}

interface QuestionProps {
  collection: Collection;
  card: PendingTag;
  why: string;
  onAnswer: (answer: Answer) => void;
}

function Question({ collection, card: { id, tag }, why, onAnswer }: QuestionProps) {
  const item = useQuery(itemsQuery(collection.name, [id])).data?.[0];
  const others = item?.tags.filter(
    (each) => each !== tag && !Object.hasOwn(item.machine_tags, each),
  );
  return (
    <div class="question card" data-id={id}>
      <div class="question-stage">
        <Picture collection={collection} id={id} item={collection.encoder ? undefined : item} />
      </div>
      <div class="question-text">
        <div aria-live="polite">
          <p class="muted">Does this tag fit?</p>
          <h2>{tag}</h2>
          <p class="muted">{why}</p>
        </div>
        <div class="row answers">
          <Button icon={X} onClick={() => onAnswer("no")}>
            No <kbd>N</kbd>
          </Button>
          <Button kind="primary" icon={Check} onClick={() => onAnswer("yes")}>
            Yes <kbd>Y</kbd>
          </Button>
          <Button kind="quiet" onClick={() => onAnswer("skip")}>
            Skip <kbd>S</kbd>
          </Button>
        </div>
        <div class="question-context stack">
          <p class="muted small clip wide-only" title={id}>
            {id}
          </p>
          <div class="chips">
            {others?.map((each) => (
              <Chip key={each} text={each} />
            ))}
          </div>
        </div>
      </div>
    </div>
  );
}
