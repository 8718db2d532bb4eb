"""JobsService."""

import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from pathwood.errors import Unavailable
from pathwood.v1 import jobs_pb2 as pb
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import find_collection
from pathwood_runtime.catalog.schema import jobs, outcomes
from pathwood_runtime.catalog.segmenters import find_segmenter
from pathwood_runtime.jobs.queue import UNFINISHED, VISIBLE_JOBS, describe_job, find_job
from pathwood_runtime.servicer import HOURLY, Chore, Servicer
from pathwood_services.jobs.sweeper import sweep

_POLL_SECONDS = 0.1
# A stream learns that its caller has gone only by sending.
_HEARTBEAT_SECONDS = 5


class JobsServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["JobsService"]

    def chores(self) -> Sequence[Chore]:
        reaping = min(1, self.runtime.settings.lease_seconds / 4)
        return [Chore(reaping, self.runtime.jobs.reap), Chore(HOURLY, lambda: sweep(self.runtime))]

    def get_job(self, request: pb.GetJobRequest) -> pb.Job:
        with self.runtime.catalog.read() as connection:
            return describe_job(find_job(connection, request.job))

    def list_jobs(self, request: pb.ListJobsRequest) -> pb.ListJobsResponse:
        query = VISIBLE_JOBS
        with self.runtime.catalog.read() as connection:
            if request.collection:
                collection = find_collection(connection, request.collection)
                query = query.where(jobs.c.collection_id == collection.id)
            if request.segmenter:
                segmenter = find_segmenter(connection, request.segmenter)
                query = query.where(jobs.c.segmenter_id == segmenter.id)
            rows, token = paging.select_page(
                connection, query, jobs.c.id, request, newest_first=True
            )
        return pb.ListJobsResponse(jobs=map(describe_job, rows), next_page_token=token)

    def watch_job(self, request: pb.WatchJobRequest) -> Iterator[pb.Job]:
        sent, sent_at = None, 0.0
        while True:
            job = self.get_job(pb.GetJobRequest(job=request.job))
            if job != sent or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
                sent, sent_at = job, time.monotonic()
                yield job
            if job.state not in UNFINISHED:
                return
            if self.runtime.stopping.wait(_POLL_SECONDS):
                raise Unavailable("the server is stopping; the job goes on when it is back")

    def cancel_job(self, request: pb.CancelJobRequest) -> pb.Job:
        with self.runtime.catalog.write() as connection:
            job = find_job(connection, request.job)
            self.runtime.jobs.end(connection, job.id, pb.JOB_STATE_CANCELLED)
            return describe_job(find_job(connection, request.job))

    def list_outcomes(self, request: pb.ListOutcomesRequest) -> pb.ListOutcomesResponse:
        with self.runtime.catalog.read() as connection:
            job = find_job(connection, request.job)
            query = sa.select(outcomes).where(outcomes.c.job_id == job.id)
            if request.status:
                query = query.where(outcomes.c.status == request.status)
            rows, token = paging.select_page(connection, query, outcomes.c.id, request)
        found = [pb.Outcome.FromString(row.outcome) for row in rows]
        return pb.ListOutcomesResponse(outcomes=found, next_page_token=token)
