import { keepPreviousData, useQuery } from "@tanstack/preact-query";
import { ChevronDown, Image, ListFilter, Quote } from "lucide-preact";
import { useState } from "preact/hooks";
import { historyQuery } from "../api/sessions";
import type { Collection, Example, Session } from "../api/types";
import { currentConditions, describe } from "../filters/conditions";
import { Picture } from "../items/Picture";
import { Button } from "../ui/Button";
import { Chip } from "../ui/Chip";
import { number } from "../ui/wording";
import { Bitmap } from "./Bitmap";
import { startingPictures } from "./start";
import type { Rounds } from "./useRounds";

const SHOWN_MARKS = 24;

interface Props {
  collection: Collection;
  session: Session;
  rounds: Rounds;
}

/** What a search has been told so far. A phone shows it folded. */
export function Summary(props: Props) {
  const { collection, session, rounds } = props;
  const [open, setOpen] = useState(false);
  const [words, setWords] = useState("");
  const history = useQuery({ ...historyQuery(session), placeholderData: keepPreviousData }).data;
  const examples = history?.query?.examples ?? [];
  const conditions = currentConditions().map(describe);
  const filtered = Object.keys(history?.query?.filter ?? {}).length > 0;
  const leaning = session.page?.leaning_tags ?? [];
  const standing = (kind: "item" | "tag", sign: number) =>
    [...new Map(history?.marks?.map((mark) => [mark[kind], mark.grade ?? 0]))]
      .flatMap(([name, grade]) => (name && Math.sign(grade) === sign ? name : []))
      .filter((name) => rounds.pending[kind].get(name) !== 0)
      .reverse();
  return (
    <aside class={`summary ${open ? "open" : ""}`} aria-label="This search">
      <div class="summary-start">
        <h3>Looking for</h3>
        <div class="examples">
          {examples.map((example) => (
            <Shown key={example.text ?? example.item} {...props} example={example} />
          ))}
        </div>
        <Button kind="quiet" icon={ChevronDown} aria-expanded={open} onClick={() => setOpen(!open)}>
          Marks
        </Button>
      </div>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          rounds.play({ words: words.trim(), next: () => setWords("") });
        }}
      >
        <input
          aria-label="Add words"
          placeholder="Add words"
          value={words}
          onInput={(event) => setWords(event.currentTarget.value)}
        />
      </form>
      {filtered && (
        <section>
          <h3>Only where</h3>
          <div class="chips">
            {(conditions.length ? conditions : ["a filter holds"]).map((text) => (
              <Chip key={text} icon={ListFilter} text={text} />
            ))}
          </div>
        </section>
      )}
      {[1, -1].map((sign) => (
        <Marked
          key={sign}
          collection={collection}
          rounds={rounds}
          look={sign > 0 ? "yes" : "no"}
          items={standing("item", sign)}
          tags={standing("tag", sign)}
        />
      ))}
      {leaning.length > 0 && (
        <section>
          <h3>The results lean to</h3>
          <div class="chips">
            {leaning.map(({ name }) => (
              <Chip key={name} text={name} />
            ))}
          </div>
        </section>
      )}
    </aside>
  );
}

function Shown({ collection, session, example }: Props & { example: Example }) {
  const picture = startingPictures.get(session.id);
  if (example.text) return <Chip icon={Quote} text={example.text} />;
  if (example.item) return <Picture collection={collection} id={example.item} />;
  return picture ? <Bitmap bitmap={picture} /> : <Chip icon={Image} text="An image or a part" />;
}

interface MarkedProps extends Omit<Props, "session"> {
  look: "yes" | "no";
  items: string[];
  tags: string[];
}

function Marked({ collection, rounds, look, items, tags }: MarkedProps) {
  const [all, setAll] = useState(false);
  if (!items.length && !tags.length) return null;
  return (
    <section aria-label={`Marked ${look}`}>
      <h3>
        You said {look} · {number(items.length + tags.length)}
      </h3>
      <div class="thumbnails">
        {items.slice(0, all ? undefined : SHOWN_MARKS).map((id) => (
          <button
            key={id}
            type="button"
            title="Take back this mark"
            aria-label={`Take back the mark on ${id}`}
            onClick={() => rounds.mark("item", [id], 0)}
          >
            <Picture collection={collection} id={id} />
          </button>
        ))}
      </div>
      {!all && items.length > SHOWN_MARKS && <Button onClick={() => setAll(true)}>Show all</Button>}
      <div class="chips">
        {tags.map((tag) => (
          <Chip key={tag} look={look} text={tag} onRemove={() => rounds.mark("tag", [tag], 0)} />
        ))}
      </div>
    </section>
  );
}
