import { useMutation } from "@tanstack/preact-query";
import { ShieldQuestion } from "lucide-preact";
import { changeTags } from "../api/items";
import { findDoubts } from "../api/tags";
import type { Collection } from "../api/types";
import { Button } from "../ui/Button";
import { Empty } from "../ui/states";
import { Deck } from "./Deck";
import { Trained } from "./training";

/** The given tags that look most wrong. */
export function Doubts({ collection }: { collection: Collection }) {
  const { name } = collection;
  const find = useMutation({ mutationFn: () => findDoubts(name) });
  const button = (label: string) => (
    <Button kind="primary" busy={find.isPending} onClick={() => find.mutate()}>
      {label}
    </Button>
  );
  return (
    <Trained collection={name}>
      {find.data ? (
        <Deck
          collection={collection}
          cards={find.data}
          total={find.data.length}
          explain={() => "A person gave it, but it looks out of place"}
          takeBack={({ id, tag }) => changeTags(name, id, { add: tag })}
        >
          {button("Look again")}
        </Deck>
      ) : (
        <Empty
          icon={ShieldQuestion}
          title="Check the tags that people gave"
          hint="Pathwood lists those that fit their items least, the worst first. You keep or remove each."
        >
          {button("Look for wrong tags")}
        </Empty>
      )}
    </Trained>
  );
}
