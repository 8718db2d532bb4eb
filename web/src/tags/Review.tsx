import { useInfiniteQuery, useQuery } from "@tanstack/preact-query";
import { CheckCheck, Sparkles } from "lucide-preact";
import { useState } from "preact/hooks";
import { jobsQuery, wroteTags } from "../api/jobs";
import {
  completeTags,
  modelsQuery,
  reopenTag,
  reviewQueueQuery,
  vocabularyQuery,
} from "../api/tags";
import type { Collection } from "../api/types";
import { useRunning } from "../jobs/useRunning";
import { route, setQuery } from "../shell/route";
import { Button, type ButtonProps } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Choice } from "../ui/fields";
import { Empty, Loaded } from "../ui/states";
import { number, percent } from "../ui/wording";
import { Deck } from "./Deck";
import { TrainButton, Trained } from "./training";

/** The machine tags that wait for a verdict. */
export function Review({ collection }: { collection: Collection }) {
  const { name } = collection;
  const tag = route.value.query.get("tag") ?? "";
  return (
    <Loaded query={useQuery(jobsQuery(name))}>
      {(jobs) => {
        const lastJob = jobs.find(wroteTags)?.id;
        return <Queue key={`${lastJob}:${tag}`} collection={collection} tag={tag} job={lastJob} />;
      }}
    </Loaded>
  );
}

function Queue({ collection, tag, job }: { collection: Collection; tag: string; job?: string }) {
  const { name } = collection;
  const queue = useInfiniteQuery(reviewQueueQuery(name, tag, job));
  const trained = !!useQuery(modelsQuery(name)).data?.length;
  const waiting = useQuery(vocabularyQuery(name)).data?.filter(
    (each) => each.machine_count > 0 || each.name === tag,
  );
  const tools = (
    <>
      <select
        aria-label="Tag to review"
        value={tag}
        onChange={(event) => setQuery({ tag: event.currentTarget.value })}
      >
        <option value="">All tags</option>
        {waiting?.map(({ name, machine_count }) => (
          <option key={name} value={name}>
            {name} ({number(machine_count)})
          </option>
        ))}
      </select>
      {trained && (
        <SuggestButton collection={name}>
          <span class="wide-word">Suggest more</span>
        </SuggestButton>
      )}
    </>
  );
  return (
    <Loaded query={queue}>
      {({ cards, total }) =>
        cards.length || tag ? (
          <Deck
            collection={collection}
            cards={cards}
            total={total}
            tools={tools}
            explain={(card) => `Suggested, ${percent(card.confidence)} likely`}
            onLow={() => queue.hasNextPage && queue.fetchNextPage({ cancelRefetch: false })}
            takeBack={(card) => reopenTag(name, card)}
          >
            <TrainButton kind="primary" collection={name}>
              Learn from these answers
            </TrainButton>
          </Deck>
        ) : (
          <Trained collection={name}>
            <Empty
              icon={CheckCheck}
              title="No suggestions are waiting"
              hint="Let Pathwood look through the collection for tags that are missing."
            >
              <SuggestButton kind="primary" collection={name}>
                Suggest missing tags
              </SuggestButton>
            </Empty>
          </Trained>
        )
      }
    </Loaded>
  );
}

const BALANCED = { precision: 0.7 };
// A model may never reach a precision, so the last choice asks for none.
const RULES = [
  { value: { precision: 0.9 }, title: "Few and sure", hint: "Aims for 9 in 10 to be right." },
  { value: BALANCED, title: "Balanced", hint: "Aims for 7 in 10." },
  { value: { threshold: 0.25 }, title: "Many", hint: "All with a chance of 1 in 4 or better." },
];

function SuggestButton({ collection, ...button }: ButtonProps & { collection: string }) {
  const [asking, setAsking] = useState(false);
  const [rule, setRule] = useState<(typeof RULES)[number]["value"]>(BALANCED);
  const busy = useRunning(collection, "complete_tags");
  return (
    <>
      <Button icon={Sparkles} busy={busy} onClick={() => setAsking(true)} {...button} />
      {asking && (
        <FormDialog
          title="Suggest missing tags"
          action="Suggest"
          onSubmit={() => completeTags(collection, rule)}
          onClose={() => setAsking(false)}
        >
          <Choice label="How many?" options={RULES} value={rule} onChange={setRule} />
          <p class="muted">
            Items carry the suggested tags at once. Those that you have not answered can all be
            taken back under Activity.
          </p>
        </FormDialog>
      )}
    </>
  );
}
