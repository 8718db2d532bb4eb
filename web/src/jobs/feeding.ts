/** For sending a job its files, which wait on the server's disk until they are used. */

import { cancelJob, getJob, hasEnded } from "../api/jobs";

const WAIT_MS = 500;

/** Waits until the workers have done more than `steps`. False if the job has been stopped. */
export async function passes(id: string, steps: number): Promise<boolean> {
  for (;;) {
    const job = await getJob(id);
    if (hasEnded(job) || job.done > steps) return !hasEnded(job);
    await new Promise((resume) => setTimeout(resume, WAIT_MS));
  }
}

/** A job whose sender has failed would wait for the rest. One that was stopped is no failure. */
export async function giveUp(id: string, error: unknown) {
  if (hasEnded(await getJob(id))) return;
  await cancelJob(id);
  throw error;
}
