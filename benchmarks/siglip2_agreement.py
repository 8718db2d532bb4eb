"""Compare the `siglip2` encoder with transformers, on Corel5k's photos and its 260 keywords.

Both sides rank the same photos. The peer's embeddings are kept in the work folder.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
from harness import make_parser, paired_difference, print_table, sample_files, serving
from pytorch_peer import SIGLIP2, Peer

from pathwood.tables import read_tags
from pathwood_learning.arrays import Matrix, unit
from pathwood_runtime.encoders import Encoders
from pathwood_runtime.settings import load_settings

_TOP = 20


def kept(path: Path, compute: Callable[[], Matrix]) -> Matrix:
    if not path.exists():
        np.save(path, compute())
    return np.asarray(np.load(path))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--images", type=int, default=1500, help="photos that both sides rank")
    arguments = parser.parse_args()

    folder = arguments.data / "corel5k"
    files = sample_files(folder, arguments.images)
    words = (folder / "vocabulary260.txt").read_text().split()
    table = read_tags(folder / "tags.csv")
    tags = {file.name: table.get(file.stem, []) for file in files}
    with serving(arguments.work) as server:
        collection, _ = server.labelled(folder, "siglip2")
        images = unit(np.array([item.vector for item in collection.get(tags)]))
        everything = collection.count()
        rankings = [
            [hit.id for hit in collection.search(text=word, limit=everything) if hit.id in tags]
            for word in words
        ]
    # No call returns the vector of a text, so it comes from the encoder that the server ran.
    encoder = Encoders(load_settings().model_dir).get("siglip2")
    texts = np.array([encoder.encode_text(word) for word in words])

    peer = cache(lambda: Peer(SIGLIP2))
    their_images = kept(
        arguments.work / f"transformers-siglip2-{len(files)}-images.npy",
        lambda: peer().embed_files(files),
    )
    their_texts = kept(
        arguments.work / "transformers-siglip2-words.npy", lambda: peer().embed_words(words)
    )
    their_rankings = np.array(list(tags))[np.argsort(-their_texts @ their_images.T)].tolist()

    cosines = {
        f"{len(files):,} photos": np.sum(images * their_images, axis=1),
        f"{len(words)} keywords": np.sum(texts * their_texts, axis=1),
    }
    print_table(
        "The cosine between our embeddings and those of transformers.",
        ["", "Mean", "Least"],
        ([name, f"{each.mean():.4f}", f"{each.min():.4f}"] for name, each in cosines.items()),
    )

    def precision(word: str, ranking: Iterable[str]) -> float:
        return sum(word in tags[item] for item in list(ranking)[:_TOP]) / _TOP

    ours = np.array(list(map(precision, words, rankings)))
    theirs = np.array(list(map(precision, words, their_rankings)))
    carriers = np.array([sum(word in own for own in tags.values()) for word in words])
    groups = {"All": carriers >= 0, f"On {_TOP} or more of the photos": carriers >= _TOP}
    print_table(
        f"Precision in the top {_TOP}, searching for each keyword.",
        ["Keywords", "Count", "`siglip2`", "transformers", "Difference"],
        (
            [
                name,
                of.sum(),
                ours[of].mean(),
                theirs[of].mean(),
                paired_difference(ours[of], theirs[of]),
            ]
            for name, of in groups.items()
        ),
    )


if __name__ == "__main__":
    main()
