"""Generated images and vectors with a planted answer."""

import io

import numpy as np
from PIL import ExifTags, Image

COLOURS = {"red": (210, 40, 40), "green": (40, 170, 60), "blue": (40, 60, 210)}
GROUPS = ("ant", "bee", "cat", "dog")
DIMENSIONS = 16


def picture(colour, seed=0, size=(64, 48)):
    noise = np.random.default_rng(seed).normal(0, 20, (size[1], size[0], 3))
    return Image.fromarray((noise + COLOURS[colour]).clip(0, 255).astype(np.uint8))


def file_bytes(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def sideways_jpeg(upright):
    """A file as a camera held on its side writes it."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return file_bytes(upright.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)


def write_photos(folder, each=2):
    """Write `<colour>/<number>.png`, all different, and return their ids in order."""
    ids = []
    for colour in COLOURS:
        (folder / colour).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            ids.append(f"{colour}/{number}.png")
            picture(colour, seed=len(ids)).save(folder / ids[-1])
    return sorted(ids)


def clusters(each=30, seed=0):
    """Ids such as "cat-7", and vectors that lie around one centre for each group."""
    ids = [f"{group}-{number}" for group in GROUPS for number in range(each)]
    centres = np.repeat(np.eye(len(GROUPS), DIMENSIONS), each, axis=0)
    return ids, (centres + np.random.default_rng(seed).normal(0, 0.12, centres.shape)).astype("f4")


def group_of(item_id):
    return item_id.partition("-")[0]


def fill_with_clusters(client, name, each=30):
    """A new collection. Even items are tagged with their group, and all have their number."""
    ids, vectors = clusters(each)
    numbers = [int(item_id.partition("-")[2]) for item_id in ids]
    collection = client.create_collection(name, dimensions=DIMENSIONS)
    collection.upsert(
        ids,
        vectors,
        tags=[[] if n % 2 else [group_of(own)] for own, n in zip(ids, numbers, strict=True)],
        metadata=[{"number": number} for number in numbers],
    )
    return collection


def ids_of(things):
    return [thing.id for thing in things]


TOPICS = {
    "ant": ["hill", "colony", "soil", "leaf"],
    "bee": ["hive", "honey", "flower", "wax"],
    "cat": ["whiskers", "purr", "milk", "sofa"],
    "dog": ["leash", "bone", "bark", "park"],
}


def fill_with_topics(client, name, *, with_vectors=False, each=40):
    """A new collection in which item "cat-7" has all the cat tags but number 7 % 4."""
    ids, vectors = clusters(each)
    tags = [
        [tag for at, tag in enumerate(TOPICS[group]) if at != number % 4]
        for group in GROUPS
        for number in range(each)
    ]
    collection = client.create_collection(
        name, encoder=None, dimensions=DIMENSIONS if with_vectors else None
    )
    collection.upsert(ids, vectors if with_vectors else None, tags=tags)
    return collection
