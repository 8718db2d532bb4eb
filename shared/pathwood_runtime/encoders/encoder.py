"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from PIL.Image import Image

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood_learning.arrays import Vector

# Far more than a model's tokens can hold. It bounds the tokenizer's work and a cache's keys.
_CHARACTERS = 2048


def tidy_text(text: str) -> str:
    """Bounded, singly spaced and valid as UTF-8."""
    if not (words := " ".join(text[:_CHARACTERS].split())):
        raise InvalidArgument("the text is empty; give some words to search for")
    return words.encode(errors="replace").decode()


class Encoder(ABC):
    """Describes an image by several families of features.

    Calls are deterministic and use one thread each, so run one for each core side by side.
    """

    name: str
    revision: int
    """Raised whenever vectors would change. Vectors of two revisions do not mix."""
    layout: Mapping[str, int]
    """The width of each family, with "embedding" first."""
    shortest_side: int
    """The size down to which an image may be reduced before it is encoded."""
    reads_text: bool = False

    @property
    @abstractmethod
    def fetched(self) -> bool:
        """Whether the encoder can work without a network."""

    @abstractmethod
    def fetch(self) -> None:
        """Download and build whatever is missing. Any number of processes may call it at once."""

    @abstractmethod
    def encode(self, image: Image) -> dict[str, Vector]:
        """Give one vector for each family of the layout. `image` is RGB."""

    def encode_text(self, text: str) -> Vector:
        """Place words in the space of the images' embeddings."""
        raise FailedPrecondition(
            f"encoder {quote(self.name)} does not read text; "
            'to search by words, create the collection with the "siglip2" encoder'
        )
