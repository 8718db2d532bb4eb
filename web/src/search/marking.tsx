/** The controls that give marks. */

import { Check, Maximize2, X } from "lucide-preact";
import { useMemo, useRef } from "preact/hooks";
import type { Collection, Item } from "../api/types";
import { Tile, TileTool } from "../items/Tile";
import { Button } from "../ui/Button";
import type { Grade, Rounds } from "./useRounds";

const ANSWERS = [
  { grade: -1, word: "No", look: "no", icon: X, corner: "left" },
  { grade: 1, word: "Yes", look: "yes", icon: Check, corner: "right" },
] as const;

interface TileProps {
  collection: Collection;
  id: string;
  item?: Item;
  rounds: Rounds;
  onView: () => void;
}

/** A round renders the board several times, but a tile only when it has changed. */
export function MarkTile(props: TileProps) {
  const { collection, id, item, rounds } = props;
  const latest = useRef(props);
  latest.current = props;
  const given = ANSWERS.find(({ grade }) => grade === rounds.pending.item.get(id));
  return useMemo(() => {
    const toggle = (grade: Grade) => latest.current.rounds.toggle("item", id, grade);
    return (
      <Tile
        collection={collection}
        id={id}
        item={item}
        look={given?.look}
        state={given && `marked ${given.look}`}
        onClick={() => toggle(1)}
      >
        <TileTool
          icon={Maximize2}
          label="View"
          look="top right view"
          onClick={() => latest.current.onView()}
        />
        {ANSWERS.map((answer) => (
          <TileTool
            key={answer.word}
            icon={answer.icon}
            label={answer.word}
            look={`answer bottom ${answer.corner} ${answer.look}`}
            pressed={answer === given}
            onClick={() => toggle(answer.grade)}
          />
        ))}
      </Tile>
    );
  }, [collection, id, item, given]);
}

export function MarkButtons({ id, rounds }: { id: string; rounds: Rounds }) {
  return (
    <>
      {ANSWERS.map(({ grade, word, icon }) => (
        <Button
          key={word}
          icon={icon}
          aria-pressed={rounds.pending.item.get(id) === grade}
          onClick={() => rounds.toggle("item", id, grade)}
        >
          {word} <kbd>{word[0]}</kbd>
        </Button>
      ))}
    </>
  );
}

export function KeywordQuestions({ tags, rounds }: { tags: string[]; rounds: Rounds }) {
  if (!tags.length) return null;
  return (
    <div class="row wrap">
      <span class="muted">Do these words fit?</span>
      {tags.map((tag) => {
        const given = ANSWERS.find(({ grade }) => grade === rounds.pending.tag.get(tag));
        return (
          <span key={tag} class={`chip keyword ${given?.look ?? ""}`}>
            <bdi class="clip">{tag}</bdi>
            {ANSWERS.map((answer) => (
              <button
                key={answer.word}
                type="button"
                class={`answer ${answer.look}`}
                aria-label={`${answer.word} to ${tag}`}
                aria-pressed={answer === given}
                onClick={() => rounds.toggle("tag", tag, answer.grade)}
              >
                <answer.icon size={15} strokeWidth={2.5} />
              </button>
            ))}
          </span>
        );
      })}
    </div>
  );
}
