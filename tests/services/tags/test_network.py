import numpy as np
import pytest

from pathwood_services.tags import network
from pathwood_services.tags.experts import TagLists
from pathwood_services.tags.factorisation import Descent
from tests.services.tags.planted import ignore, lessons_of, lists


@pytest.mark.parametrize("sampled_tags", [512, 2], ids=["whole", "sampled"])
def test_a_pair_means_what_neither_tag_means_alone(sampled_tags, monkeypatch):
    monkeypatch.setattr(network, "_SAMPLED_TAGS", sampled_tags)
    # Tags 4 and 5 are the exclusive or of the first two, which no linear model can learn.
    given = lists(*[[0, 2, 4], [1, 3, 4], [0, 3, 5], [1, 2, 5]] * 16, tags=20)
    model = network.Network(lessons_of(given), Descent(32, 30, 0.1, 0.005), seed=0)
    for _ in range(30):
        model.run_epoch(ignore)
    scores = model.expert().scores(TagLists.of(lists([0, 2], [1, 3], [0, 3], [1, 2], tags=20)))
    assert (4 + scores[:, 4:].argmax(axis=1)).tolist() == [4, 4, 5, 5]
    assert np.abs(scores[:, 4] - scores[:, 5]).min() > 1
