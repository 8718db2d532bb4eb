import { useMutation, useQuery } from "@tanstack/preact-query";
import { Activity, Undo2 } from "lucide-preact";
import { refresh } from "../api/collections";
import { jobsQuery, revertTags, wroteTags } from "../api/jobs";
import type { Job } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/states";
import { counted, moment } from "../ui/wording";
import { JobProgress } from "./JobProgress";

export function ActivityDialog(props: { collection: string; onClose: () => void }) {
  return (
    <Dialog title="Activity" wide onClose={props.onClose}>
      <Loaded query={useQuery(jobsQuery(props.collection))}>
        {(jobs) =>
          jobs.length ? (
            <ul class="activity">
              {jobs.map((job) => (
                <li key={job.id}>
                  <JobProgress job={job}>
                    {wroteTags(job) && <TakeBack job={job} />}
                    <time class="muted small">{job.create_time && moment(job.create_time)}</time>
                  </JobProgress>
                </li>
              ))}
            </ul>
          ) : (
            <Empty
              icon={Activity}
              title="Nothing has run yet"
              hint="Long work, such as adding images, is listed here."
            />
          )
        }
      </Loaded>
    </Dialog>
  );
}

function TakeBack({ job }: { job: Job }) {
  const revert = useMutation({
    mutationFn: () => revertTags(job.id),
    onSuccess: () => refresh(job.collection),
  });
  if (revert.isSuccess) return <span role="status">Took back {counted(revert.data, "tag")}</span>;
  return (
    <Button icon={Undo2} busy={revert.isPending} onClick={() => revert.mutate()}>
      Take back
    </Button>
  );
}
