"""The Python client for Pathwood. Start with `pathwood.Client`, or `pathwood.AsyncClient`."""

from pathwood.aio import AsyncClient
from pathwood.client import Client
from pathwood.collection import Collection
from pathwood.encoders import Encoder
from pathwood.errors import (
    AlreadyExists,
    AmbiguousAxes,
    Cancelled,
    Conflict,
    DeadlineExceeded,
    FailedPrecondition,
    Internal,
    InvalidArgument,
    JobFailed,
    LimitExceeded,
    NotFound,
    PathwoodError,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from pathwood.job import Job
from pathwood.queries import Example
from pathwood.results import (
    Classifier,
    Group,
    Hit,
    HitPage,
    Item,
    ItemPage,
    Mark,
    Outcome,
    Page,
    Prediction,
    Updated,
    Upserted,
)
from pathwood.segmentation.batch import Batch
from pathwood.segmentation.canvas import Canvas, Subject
from pathwood.segmentation.results import ClassScores, Report, Segmentation, Spot
from pathwood.segmentation.segmenter import Segmenter
from pathwood.session import Session
from pathwood.tag_imports import Imported
from pathwood.tagging import ItemTag, Suggestion, Suggestions, Tag, TagModel, Tags

__all__ = [
    "AlreadyExists",
    "AmbiguousAxes",
    "AsyncClient",
    "Batch",
    "Cancelled",
    "Canvas",
    "ClassScores",
    "Classifier",
    "Client",
    "Collection",
    "Conflict",
    "DeadlineExceeded",
    "Encoder",
    "Example",
    "FailedPrecondition",
    "Group",
    "Hit",
    "HitPage",
    "Imported",
    "Internal",
    "InvalidArgument",
    "Item",
    "ItemPage",
    "ItemTag",
    "Job",
    "JobFailed",
    "LimitExceeded",
    "Mark",
    "NotFound",
    "Outcome",
    "Page",
    "PathwoodError",
    "Prediction",
    "Report",
    "ResourceExhausted",
    "Segmentation",
    "Segmenter",
    "Session",
    "Spot",
    "Subject",
    "Suggestion",
    "Suggestions",
    "Tag",
    "TagModel",
    "Tags",
    "Unauthenticated",
    "Unavailable",
    "Updated",
    "Upserted",
]
