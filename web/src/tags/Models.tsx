import { useMutation, useQuery } from "@tanstack/preact-query";
import { Check } from "lucide-preact";
import { refresh } from "../api/collections";
import { activateModel, modelsQuery } from "../api/tags";
import type { Collection } from "../api/types";
import { Button } from "../ui/Button";
import { Chip } from "../ui/Chip";
import { moment, percent } from "../ui/wording";
import { TrainButton, Trained } from "./training";

export function Models({ collection: { name } }: { collection: Collection }) {
  const models = useQuery(modelsQuery(name)).data;
  const activate = useMutation({
    mutationFn: (version: number) => activateModel(name, version),
    onSuccess: () => refresh(name),
  });
  return (
    <Trained collection={name}>
      <div class="scroll">
        <div class="tag-sheet stack">
          <div class="row wrap sheet-tools">
            <p class="grow muted">
              Learn again after adding tags or answering suggestions. Each model is tested by hiding
              some tags and counting those that come back among its top ten.
            </p>
            <TrainButton kind="primary" collection={name}>
              Learn again
            </TrainButton>
          </div>
          <table>
            <thead>
              <tr>
                <th>Model</th>
                <th>Made</th>
                <th>Hidden tags found</th>
                <th>
                  <span class="for-readers">In use</span>
                </th>
              </tr>
            </thead>
            <tbody>
              {models?.map(({ version, create_time, metrics: { recall }, live }) => (
                <tr key={version}>
                  <th scope="row">{version}</th>
                  <td>{create_time && moment(create_time)}</td>
                  <td>{recall === undefined ? "Too few to test" : percent(recall)}</td>
                  <td class="end">
                    {live ? (
                      <Chip look="yes" icon={Check} text="In use" />
                    ) : (
                      <Button onClick={() => activate.mutate(version)}>Use this one</Button>
                    )}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </div>
    </Trained>
  );
}
