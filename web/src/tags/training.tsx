import { useMutation, useQuery } from "@tanstack/preact-query";
import { GraduationCap, Tags } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { modelsQuery, trainTags, vocabularyQuery } from "../api/tags";
import { useRunning } from "../jobs/useRunning";
import { link } from "../shell/route";
import { Button, type ButtonProps } from "../ui/Button";
import { Empty, Loaded } from "../ui/states";

export function TrainButton({ collection, ...button }: ButtonProps & { collection: string }) {
  const train = useMutation({ mutationFn: () => trainTags(collection) });
  const busy = useRunning(collection, "train_tags") || train.isPending;
  return <Button icon={GraduationCap} busy={busy} onClick={() => train.mutate()} {...button} />;
}

/** Its children once there is a model, and until then the way to get one. */
export function Trained(props: { collection: string; children: ComponentChildren }) {
  return (
    <Loaded query={useQuery(modelsQuery(props.collection))}>
      {(models) => (models.length ? props.children : <Untrained collection={props.collection} />)}
    </Loaded>
  );
}

function Untrained({ collection }: { collection: string }) {
  return (
    <Loaded query={useQuery(vocabularyQuery(collection))}>
      {(tags) =>
        tags.length ? (
          <Empty
            icon={GraduationCap}
            title="Learn from the tags you have"
            hint="Pathwood learns which tags go together, and with which images. It can then suggest those that are missing, and point out those that look wrong."
          >
            <TrainButton kind="primary" collection={collection}>
              Learn the tags
            </TrainButton>
          </Empty>
        ) : (
          <Empty
            icon={Tags}
            title="There are no tags to learn from"
            hint="The quickest start is to search for something, mark a few results, and save the search as a tag."
          >
            <a class="button primary" href={link(["search", collection])}>
              Start a search
            </a>
          </Empty>
        )
      }
    </Loaded>
  );
}
