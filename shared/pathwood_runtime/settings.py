"""Every setting, with its default. Each is read from PATHWOOD_<NAME> in the environment."""

from pathlib import Path
from typing import Literal

import joblib
import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from pathwood.channel import DEFAULT_ADDRESS
from pathwood.errors import InvalidArgument, LimitExceeded
from pathwood.v1 import index_pb2


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PATHWOOD_", env_ignore_empty=True, use_attribute_docstrings=True, frozen=True
    )

    data_dir: Path = Path("pathwood-data")
    """Where records, images and trained models are kept."""
    model_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("pathwood"))
    """Where built encoders are kept. By default, the user's cache folder."""
    broker_url: SecretStr | None = None
    """Celery's broker, such as `redis://127.0.0.1:6379/0`. By default, a SQLite file."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs an API key."""
    port: int = Field(default=7700, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    http_port: int | None = Field(default=None, ge=0, le=65535)
    """The gateway's port; 0 picks a free one. By default 7780 beside 7700, and else a free one."""
    allowed_hosts: str | None = None
    """Names by which the gateway may be called, beside its own address, separated by commas."""
    allowed_origins: str | None = None
    """Web sites whose pages may call the gateway, such as `https://shop.example`, likewise."""
    api_key: SecretStr | None = Field(default=None, min_length=16)
    """When set, every call must carry it. At least 16 characters."""
    address: str = DEFAULT_ADDRESS
    """Where to find the services that this process does not host."""
    index_address: str | None = None
    """Where to find the index, if not at that address."""
    opf_address: str | None = None
    """Likewise for the OPF service."""
    harmonic_address: str | None = None
    """Likewise for the harmonic service."""
    tags_address: str | None = None
    """Likewise for the tags service."""
    segmentation_address: str | None = None
    """Likewise for the segmentation service."""
    sessions_address: str | None = None
    """Likewise for the sessions service."""
    jobs_address: str | None = None
    """Likewise for the jobs service."""
    threads: PositiveInt = 16
    """Calls that each service answers at once."""
    stop_seconds: PositiveFloat = 10
    """How long calls and jobs under way get to finish at a stop."""
    exact_rows: int = Field(default=20_000, ge=1000)
    """A collection of up to this many items is searched exactly, and a larger one by an index."""
    recall: float = Field(default=0.99, gt=0, le=1)
    """The share of the true hits that such an index must find, unless a search says otherwise."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """At `debug`, every call is logged."""

    worker_threads: PositiveInt = Field(default_factory=joblib.cpu_count)
    """Chunks of each queue that a worker runs at once. By default, one for each core."""
    job_window: PositiveInt = Field(default_factory=lambda: 2 * joblib.cpu_count())
    """Chunks of one job that are queued or running at once. By default, two for each core."""
    lease_seconds: PositiveFloat = 15
    """How long a silent worker keeps a chunk before it is sent again."""
    max_attempts: PositiveInt = 5
    """How often a chunk is started before its job fails."""
    report_days: PositiveFloat = 30
    """How long a job's outcomes and result files are kept after it ends."""
    preview_side: PositiveInt = 512
    """The longer side of a preview, in pixels."""
    segment_cache_bytes: int = Field(default=1 << 30, ge=64 << 20)
    """The memory in which the segmentation service keeps features and forests."""

    max_image_bytes: PositiveInt = 256 << 20
    """Limit on an image file."""
    max_image_pixels: PositiveInt = 200_000_000
    """Limit on an image's pixels."""
    max_request_bytes: PositiveInt = 16 << 20
    """Limit on one message."""
    max_dimensions: PositiveInt = 4096
    """Limit on a vector's length."""
    max_encoder_bytes: PositiveInt = 8 << 30
    """Limit on each file of an encoder."""
    max_results: PositiveInt = 10_000
    """Limit on the hits of a search or a ranking."""
    max_questions: PositiveInt = 200
    """Limit on the items, and on the tags, that a page asks about."""
    max_examples: PositiveInt = 1000
    """Limit on the examples in a query."""
    max_marks: PositiveInt = 5000
    """Limit on the marks in a session or a ranking request."""
    max_tags: PositiveInt = 1000
    """Limit on an item's tags."""
    max_metadata_bytes: PositiveInt = 64 << 10
    """Limit on an item's metadata, as JSON."""
    max_filter_depth: PositiveInt = 16
    """Limit on the nesting of a filter."""
    max_segment_bytes: PositiveInt = 16 << 30
    """Limit on a file to segment."""
    max_segment_pixels: PositiveInt = 1 << 31
    """Limit on the pixels of an image to segment, over all its slices and time points."""
    max_object_pixels: PositiveInt = 1 << 27
    """Limit on the pixels of one time point in which objects are found or removed."""

    @property
    def item_limits(self) -> index_pb2.ItemLimits:
        return index_pb2.ItemLimits(
            max_tags=self.max_tags,
            max_metadata_bytes=self.max_metadata_bytes,
            max_image_bytes=self.max_image_bytes,
        )

    def address_of(self, service: str) -> str:
        return getattr(self, f"{service}_address", None) or self.address

    def enforce(self, limit: str, amount: int, things: str) -> None:
        """Refuse an `amount` of `things` that is past the setting named `limit`."""
        if amount > (allowed := getattr(self, limit)):
            raise LimitExceeded(
                f"{amount} {things} are over the limit of {allowed}; "
                f"use fewer or raise PATHWOOD_{limit.upper()}"
            )


def load_settings(**given: object) -> Settings:
    """Settings from the environment, overridden by those `given` that are not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        problems = (
            f"PATHWOOD_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()
        )
        raise InvalidArgument("; ".join(problems)) from None
