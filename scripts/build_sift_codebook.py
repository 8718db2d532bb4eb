"""Build the `classic` encoder's SIFT codebook: python scripts/build_sift_codebook.py

It clusters descriptors from random crops of scikit-learn's two sample photos (CC BY 2.0, by
danielbuechele and vultilion). A new codebook changes vectors, so raise `Classic.revision` with it.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_images

from pathwood_runtime.encoders.classic import Classic
from pathwood_runtime.encoders.sift import CODEBOOK, root_sift

CROPS_PER_PHOTO = 150
DESCRIPTORS_PER_CROP = 200


def crops(random: np.random.Generator) -> Iterator[Image.Image]:
    """Vary place, scale, turn and polarity, so that two photos give edges of every kind."""
    for photo in load_sample_images().images:
        for _ in range(CROPS_PER_PHOTO):
            side = random.integers(64, min(photo.shape[:2]))
            top, left = (random.integers(length - side) for length in photo.shape[:2])
            part = np.rot90(photo[top : top + side, left : left + side], random.integers(4))
            yield Image.fromarray(255 - part if random.random() < 0.5 else part)


def main() -> None:
    random = np.random.default_rng(0)
    samples = [random.choice(root_sift(crop), DESCRIPTORS_PER_CROP) for crop in crops(random)]
    words = KMeans(Classic.layout["sift"], max_iter=30, random_state=0).fit(np.vstack(samples))
    np.save(CODEBOOK, words.cluster_centers_.astype(np.float16))


if __name__ == "__main__":
    main()
