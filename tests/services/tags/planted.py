"""Tagged images with a planted answer: each has a topic, most of its tags, and its look."""

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import unit
from pathwood_services.tags.lessons import Lessons
from pathwood_services.tags.training import Corpus, Options, train

TOPICS, TOPIC_TAGS = 8, 5
TAGS = TOPICS * TOPIC_TAGS
LOOKS = unit(np.random.default_rng(0).normal(size=(TOPICS, 24)))


def matrix(rows):
    return sparse.csr_array(np.asarray(rows, np.float32))


def lists(*rows, tags=TAGS):
    return matrix([np.isin(np.arange(tags), row) for row in rows])


def planted(images, seed=0):
    """The tags and the embeddings. Image `i` has topic `i % TOPICS`."""
    random = np.random.default_rng(seed)
    topics = np.arange(images) % TOPICS
    of_topic = topics[:, None] == np.arange(TAGS) // TOPIC_TAGS
    given = of_topic & (random.random(of_topic.shape) < 0.75)
    return matrix(given), unit(LOOKS[topics] + 0.1 * random.normal(size=(images, 24)))


def corpus_of(given, embeddings=None, names=None, rejected=None):
    rejected = sparse.csr_array(given.shape, dtype=np.float32) if rejected is None else rejected
    return Corpus(given, rejected, embeddings, names)


def lessons_of(given, rejected=None):
    return Lessons(np.arange(given.shape[0]), given, corpus_of(given, rejected=rejected).rejected)


def ignore(*_progress):
    pass


def trained(corpus, model="auto", threads=1, **options):
    if model == "auto":
        options.setdefault("epochs", 10)
    return train(corpus, Options(model, **options), ignore, threads)


def suggested(completer, known, embedding=None, limit=4, excluded=()):
    return completer.suggest(
        np.array(known, np.intp), embedding, np.array(excluded, np.intp), limit
    )


def columns(suggestions):
    return {suggestion.column for suggestion in suggestions}
