"""Learning tags and classes from a collection. The rest about tags is under its `tags`."""

from collections.abc import Iterable, Mapping
from typing import Unpack

from numpy.typing import ArrayLike

from pathwood import queries, rules, wire
from pathwood.collection.handle import Handle
from pathwood.connection import pages
from pathwood.errors import InvalidArgument
from pathwood.inputs import (
    Id,
    ImageLike,
    as_count,
    as_list,
)
from pathwood.job import Job
from pathwood.queries import ExampleArguments
from pathwood.results import (
    Classifier,
    Prediction,
)
from pathwood.tagging import Suggestions
from pathwood.v1 import harmonic_pb2, opf_pb2, tags_pb2

_CLASSIFIED_AT_ONCE = 128


class Learning(Handle):
    def train_tags(
        self,
        model: str = "auto",
        *,
        seed: int = 0,
        factors: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        regularisation: float | None = None,
    ) -> Job:
        """Train "auto", "bpr", "funksvd" or "ease". The model goes live when the job succeeds."""
        settings = {
            "model": model,
            "seed": seed,
            "factors": factors,
            "epochs": epochs,
            "learning_rate": learning_rate,
            "regularisation": regularisation,
        }
        request = queries.set_options(
            tags_pb2.TrainTagsRequest(collection=self.name),
            {name: value for name, value in settings.items() if value is not None},
        )
        return Job(self._connection, self._connection.tags.TrainTags(request))

    def suggest_tags(
        self,
        *,
        item: Id | None = None,
        tags: Iterable[str] = (),
        image: "ImageLike | None" = None,
        vector: ArrayLike | None = None,
        limit: int = 10,
    ) -> Suggestions:
        """Missing tags for an item, an image or a vector, for a list of known tags, or for both."""
        examples = self._writer.examples({"item": item, "image": image, "vector": vector})
        if len(examples) > 1:
            raise InvalidArgument("give one item, image or vector at a time")
        request = tags_pb2.SuggestTagsRequest(
            collection=self.name,
            example=examples[0] if examples else None,
            tags=rules.clean_tags(as_list(tags), "the known tags", self._message.limits),
            limit=as_count(limit, "limit"),
        )
        return Suggestions(self._connection.tags.SuggestTags(request))

    def spread_labels(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        tags: Iterable[str] | None = None,
        threshold: float = 0.0,
        dry_run: bool = False,
    ) -> Job:
        """Give every item the likeliest of a few classes, as a machine tag with a confidence.

        The classes come from `labels`, by id, or from the items that carry one of `tags`.
        """
        request = harmonic_pb2.SpreadLabelsRequest(
            collection=self.name,
            labels=queries.pack_labels(labels, tags),
            threshold=threshold,
            dry_run=dry_run,
        )
        return Job(self._connection, self._connection.harmonic.SpreadLabels(request))

    def train_classifier(
        self,
        name: str,
        labels: Mapping[str, str] | None = None,
        *,
        tags: Iterable[str] | None = None,
        forest: str = "supervised",
        plan: str = "cheapest_root",
        distance: str = "euclidean",
    ) -> Job:
        """Train an Optimum-Path Forest on classes given as for `spread_labels`."""
        request = opf_pb2.TrainClassifierRequest(
            collection=self.name, name=name, labels=queries.pack_labels(labels, tags)
        )
        queries.set_options(request, {"forest": forest, "plan": plan, "distance": distance})
        return Job(self._connection, self._connection.opf.TrainClassifier(request))

    def classify(self, name: str, **examples: Unpack[ExampleArguments]) -> list[Prediction]:
        """A class for each item, then each image, then each vector."""
        queries.check_arguments(examples, ExampleArguments)
        target = self.resolve()
        requests = (
            opf_pb2.ClassifyRequest(collection=target.name, name=name, examples=some)
            for some in wire.slices(target._writer.examples(examples), _CLASSIFIED_AT_ONCE)
        )
        replies = map(self._connection.opf.Classify, requests)
        return [
            Prediction(each.label, each.confidence)
            for reply in replies
            for each in reply.predictions
        ]

    def classifiers(self) -> list[Classifier]:
        request = opf_pb2.ListClassifiersRequest(collection=self.name)
        replies = pages(self._connection.opf.ListClassifiers, request)
        return [
            Classifier(each.name, each.version, each.labels[:])
            for reply in replies
            for each in reply.classifiers
        ]

    def delete_classifier(self, name: str) -> None:
        self._connection.opf.DeleteClassifier(
            opf_pb2.DeleteClassifierRequest(collection=self.name, name=name)
        )
