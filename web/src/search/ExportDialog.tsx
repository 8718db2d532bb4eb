import { useState } from "preact/hooks";
import { getRanking } from "../api/sessions";
import type { Session } from "../api/types";
import { csv, saveFile } from "../files/saving";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/fields";

export function ExportDialog({ session, onClose }: { session: Session; onClose: () => void }) {
  const [limit, setLimit] = useState("100");
  const save = async () => {
    const hits = await getRanking(session.id, Number(limit));
    const rows = hits.map(({ id, score }, place) => [place + 1, id, score]);
    saveFile(`${session.collection} search.csv`, csv([["rank", "id", "score"], ...rows]));
  };
  return (
    <FormDialog title="Export the results" action="Save CSV" onSubmit={save} onClose={onClose}>
      <p>
        A list for a spreadsheet: first what you said yes to, then the best of the rest. What you
        said no to is left out.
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
