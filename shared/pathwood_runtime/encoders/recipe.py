"""All that is needed, beside its files, to run a user's model the same way every time."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pathwood_runtime.encoders.preprocessing import Preprocessing

MAX_TOKENS = 8192


class Head(BaseModel, frozen=True):
    """Where an embedding comes from."""

    model: str
    output: str
    pooling: Literal["first", "last", "mean"] | None = None


class Wording(BaseModel, frozen=True):
    length: Annotated[int, Field(gt=0, le=MAX_TOKENS)]
    pad_id: int
    lower_case: bool


class Recipe(BaseModel, frozen=True):
    format: Literal[1] = 1
    preprocessing: Preprocessing
    image: Head
    text: Head | None = None
    wording: Wording | None = None
    """Set together with `text`."""
