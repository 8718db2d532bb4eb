"""Pseudo-marks: marks on visual words, which nobody can judge by eye, inferred from the others."""

import zlib
from collections.abc import Iterable
from enum import StrEnum

import numpy as np

from pathwood_learning.arrays import Mask, Matrix, Vector

THRESHOLD = 0.8

_FORMAT = b"words/1"
_CHECKSUM_BYTES = 4


class PseudoMarks(StrEnum):
    FAMILY_AGREEMENT = "family_agreement"
    """Method 2: in a family that sorts the marks well, the words of the relevant images."""
    GRAPH_SCORE = "graph_score"
    """Method 1: the words that scored above 0.8 in the last round."""
    NONE = "none"


def family_agreement(marks: Matrix, grades: Vector) -> float:
    """The share of the marks that land on their own side when one family alone ranks them.

    With m relevant and s irrelevant marks, that is (relevant in the top m + irrelevant in the
    last s) / (m + s). Marks are ranked by their likeness to the relevant marks besides themselves.
    """
    relevant = grades > 0
    votes = np.maximum(grades, 0)
    others = votes @ marks - votes[:, None] * marks
    likeness = np.einsum("ij,ij->i", marks, others) / np.maximum(votes.sum() - votes, 1e-6)
    # A tie goes against the family, so one that tells nothing apart earns nothing.
    ranked = relevant[np.lexsort((relevant, -likeness))]
    return float(np.mean(ranked == (np.arange(len(ranked)) < relevant.sum())))


def pack(words: Mask, codebooks: Iterable[Matrix]) -> bytes:
    """Write down pseudo-marked words for the next round."""
    return _heading(codebooks) + np.packbits(words).tobytes()


def unpack(state: bytes, codebooks: list[Matrix]) -> Mask:
    """The words that `pack` wrote down. None hold if the codebooks have changed since."""
    count = sum(len(anchors) for anchors in codebooks)
    heading = _heading(codebooks)
    if state and (not state.startswith(_FORMAT) or len(state) < len(heading)):
        raise ValueError("state is not from the harmonic ranker; send its last reply's, or none")
    if not state.startswith(heading):
        return np.zeros(count, bool)
    bits = np.frombuffer(state[len(heading) :], np.uint8)
    if len(bits) != -(-count // 8):
        raise ValueError("state is damaged; send the last reply's state unchanged, or none")
    return np.unpackbits(bits, count=count).astype(bool)


def _heading(codebooks: Iterable[Matrix]) -> bytes:
    checksum = 0
    for anchors in codebooks:
        checksum = zlib.crc32(anchors.tobytes(), checksum)
    return _FORMAT + checksum.to_bytes(_CHECKSUM_BYTES)
