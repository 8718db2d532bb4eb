"""OpfService."""

import numpy as np
import sqlalchemy as sa
from google.protobuf.empty_pb2 import Empty

from pathwood import wire
from pathwood.errors import InvalidArgument
from pathwood.v1 import index_pb2, index_pb2_grpc, jobs_pb2, ranking_pb2
from pathwood.v1 import opf_pb2 as pb
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import check_name, find_collection
from pathwood_runtime.catalog.labels import resolve_labels
from pathwood_runtime.catalog.schema import models
from pathwood_runtime.options import read_options
from pathwood_runtime.ranking import Ranker, answer
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import Servicer
from pathwood_services.opf import feedback, store, tasks


class OpfServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["OpfService"]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._classifiers = store.classifiers(runtime.blobs)

    def rank(self, request: ranking_pb2.RankRequest) -> ranking_pb2.Page:
        if (method := request.method.WhichOneof("kind")) not in (None, "opf"):
            raise InvalidArgument(f"the method {method} belongs to HarmonicService; call that")
        options = read_options(request.method.opf, feedback.Options)
        ranker = Ranker(
            lambda pool, asking: feedback.rank(pool, asking, options),
            features=(),
            choose_by=request.method.opf.features,
        )
        return answer(self.runtime, request, ranker)

    def train_classifier(self, request: pb.TrainClassifierRequest) -> jobs_pb2.Job:
        check_name(request.name, "classifier")
        read_options(request, feedback.Options)

        def start(connection: sa.Connection) -> jobs_pb2.Job:
            collection = find_collection(connection, request.collection)
            labels = resolve_labels(connection, collection, request.labels).SerializeToString()
            return self.runtime.jobs.start(connection, tasks.TRAIN, collection, request, labels)

        return self.runtime.catalog.write_once(request, jobs_pb2.Job, start)

    def classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        with self.runtime.catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            classifier = self._classifiers.live(connection, collection, request.name)
        if any(example.HasField("text") for example in request.examples):
            raise InvalidArgument("words cannot be classified; give items, vectors or images")
        if not request.examples:
            return pb.ClassifyResponse()
        index = self.runtime.stubs.get(index_pb2_grpc.IndexServiceStub)
        encoded = index.Encode(
            index_pb2.EncodeRequest(collection=collection.name, examples=request.examples)
        )
        vectors = np.array(
            [wire.unpack_vector(each.features.families["embedding"]) for each in encoded.examples]
        )
        classes, _, confidences = classifier.forest.predict(vectors, classifier.plan)
        return pb.ClassifyResponse(
            predictions=[
                pb.Prediction(label=classifier.labels[number], confidence=confidence)
                for number, confidence in zip(classes.tolist(), confidences.tolist(), strict=True)
            ]
        )

    def list_classifiers(self, request: pb.ListClassifiersRequest) -> pb.ListClassifiersResponse:
        with self.runtime.catalog.read() as connection:
            live = self._classifiers.live_versions(find_collection(connection, request.collection))
            rows, token = paging.select_page(connection, live, models.c.id, request)
        found = [
            pb.Classifier(name=row.name, version=row.version, labels=row.details["labels"])
            for row in rows
        ]
        return pb.ListClassifiersResponse(classifiers=found, next_page_token=token)

    def delete_classifier(self, request: pb.DeleteClassifierRequest) -> Empty:
        def delete(connection: sa.Connection) -> Empty:
            self._classifiers.delete(
                connection, find_collection(connection, request.collection), request.name
            )
            return Empty()

        return self.runtime.catalog.write_once(request, Empty, delete)
