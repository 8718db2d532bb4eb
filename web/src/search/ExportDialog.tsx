import { useState } from "preact/hooks";
import { getRanking } from "../api/sessions";
import type { Session } from "../api/types";
import { saveSheet } from "../files/saving";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/fields";

export function ExportDialog({ session, onClose }: { session: Session; onClose: () => void }) {
  const [limit, setLimit] = useState("100");
  const save = async () => {
    const hits = await getRanking(session.id, Number(limit));
    const rows = hits.map(({ id, score }, place) => [place + 1, id, score]);
    await saveSheet(`${session.collection} search`, [["rank", "id", "score"], ...rows]);
  };
  return (
    <FormDialog title="Export the results" action="Save" onSubmit={save} onClose={onClose}>
      <p>
        A spreadsheet (.xlsx): first what you said yes to, then the best of the rest. What you said
        no to is left out.
      </p>
      <Field label="How many">
        <input
          type="number"
          required
          min={1}
          value={limit}
          onInput={(event) => setLimit(event.currentTarget.value)}
        />
      </Field>
    </FormDialog>
  );
}
