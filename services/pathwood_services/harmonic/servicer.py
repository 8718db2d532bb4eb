"""HarmonicService."""

import sqlalchemy as sa

from pathwood.errors import InvalidArgument
from pathwood.v1 import harmonic_pb2 as pb
from pathwood.v1 import jobs_pb2, ranking_pb2
from pathwood_learning.pool import Asking, Pool, Ranking
from pathwood_runtime.catalog.collections import find_collection
from pathwood_runtime.catalog.labels import resolve_labels
from pathwood_runtime.jobs.tagging import check_threshold
from pathwood_runtime.options import read_options
from pathwood_runtime.ranking import Ranker, answer
from pathwood_runtime.servicer import Servicer
from pathwood_services.harmonic import auto, dual, tasks


class HarmonicServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["HarmonicService"]

    def rank(self, request: ranking_pb2.RankRequest) -> ranking_pb2.Page:
        match request.method.WhichOneof("kind"):
            case "opf":
                raise InvalidArgument("the method opf belongs to OpfService; call that")
            case "harmonic":
                ranker = _dual_ranker(request)
            case _:
                ranker = Ranker(auto.rank, background=auto.BACKGROUND)
        return answer(self.runtime, request, ranker)

    def spread_labels(self, request: pb.SpreadLabelsRequest) -> jobs_pb2.Job:
        check_threshold(request.threshold)

        def start(connection: sa.Connection) -> jobs_pb2.Job:
            collection = find_collection(connection, request.collection)
            labels = resolve_labels(connection, collection, request.labels).SerializeToString()
            return self.runtime.jobs.start(connection, tasks.SPREAD, collection, request, labels)

        return self.runtime.catalog.write_once(request, jobs_pb2.Job, start)


def _dual_ranker(request: ranking_pb2.RankRequest) -> Ranker:
    options = read_options(request.method.harmonic, dual.Options)

    def learn(pool: Pool, asking: Asking) -> Ranking:
        try:
            return dual.rank(pool, asking, options, request.state)
        except ValueError as error:
            if not request.state:
                raise
            raise InvalidArgument(str(error)) from None

    return Ranker(learn, features=dual.FAMILIES, background=dual.BACKGROUND)
