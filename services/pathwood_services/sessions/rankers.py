"""Sending a request to the service that has its method."""

from pathwood.v1 import harmonic_pb2_grpc, opf_pb2_grpc, ranking_pb2
from pathwood_runtime.stubs import Stubs


def rank(stubs: Stubs, request: ranking_pb2.RankRequest) -> ranking_pb2.Page:
    if request.method.HasField("opf"):
        return stubs.get(opf_pb2_grpc.OpfServiceStub).Rank(request)
    return stubs.get(harmonic_pb2_grpc.HarmonicServiceStub).Rank(request)


def ask_for_ranking(request: ranking_pb2.RankRequest, limit: int) -> None:
    """Turn a request for a page into one for the whole answer, with no questions."""
    request.shape.CopyFrom(ranking_pb2.PageShape(results=limit, items_to_judge=0, tags_to_judge=0))
    request.include_marked = True
