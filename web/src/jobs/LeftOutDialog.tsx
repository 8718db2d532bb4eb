import { useInfiniteQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { outcomesQuery } from "../api/jobs";
import type { Job } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Choice } from "../ui/fields";
import { Loaded } from "../ui/states";
import { number } from "../ui/wording";

const REASONS = [
  { value: "OUTCOME_STATUS_FAILED", word: "failed" },
  { value: "OUTCOME_STATUS_SKIPPED", word: "skipped" },
] as const;

export function LeftOutDialog({ job, onClose }: { job: Job; onClose: () => void }) {
  const options = REASONS.flatMap(({ value, word }) => {
    const count = job.counts[word];
    return count ? { value, title: `${number(count)} ${word}` } : [];
  });
  const [status, setStatus] = useState(options[0]?.value ?? REASONS[0].value);
  const outcomes = useInfiniteQuery(outcomesQuery(job.id, status));
  return (
    <Dialog title="What was left out" wide onClose={onClose}>
      <div class="stack left-out">
        <Choice look="switch" label="Show" options={options} value={status} onChange={setStatus} />
        <Loaded query={outcomes}>
          {(rows) => (
            <table>
              <thead>
                <tr>
                  <th>Name</th>
                  <th>Why</th>
                </tr>
              </thead>
              <tbody>
                {rows.map(({ id, tag, message }) => (
                  <tr key={`${id}:${tag}`}>
                    <td>{id}</td>
                    <td class="muted">{message}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          )}
        </Loaded>
        {outcomes.hasNextPage && (
          <Button onClick={() => outcomes.fetchNextPage()}>Show more</Button>
        )}
      </div>
    </Dialog>
  );
}
