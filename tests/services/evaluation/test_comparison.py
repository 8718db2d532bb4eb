import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pathwood_learning.arrays import unit
from pathwood_services.cli.evaluate import feedback
from pathwood_services.evaluation.comparison import Comparison
from pathwood_services.evaluation.simulation import Protocol
from pathwood_services.evaluation.vectors import Vectors


def compare(client, planted, protocol):
    return Comparison(client, planted.collection, planted.truth, planted.truth.queries(8), protocol)


def test_fetched_vectors_belong_to_their_ids(client, planted):
    vectors = Vectors.fetch(client, planted.collection)
    assert sorted(vectors.ids) == list(planted.labels)
    stored = np.array([item.vector for item in planted.collection.get(vectors.ids)])
    np.testing.assert_allclose(vectors.embedding, unit(stored), atol=1e-3)


def test_a_mix_of_views_mixes_their_cosines():
    first, second = unit(np.random.default_rng(0).normal(size=(2, 6, 4)))
    mixes = dict(Vectors([], first, {"a": first, "b": second}).mixes())
    assert len(mixes) == 5
    mixed = mixes["0.25 a + 0.75 b"]
    expected = 0.25 * first @ first.T + 0.75 * second @ second.T
    np.testing.assert_allclose(mixed @ mixed.T, expected, atol=1e-6)


def test_no_feedback_starts_at_the_precision_of_a_plain_search(client, planted):
    comparison = compare(client, planted, Protocol(rounds=1))
    (result,) = comparison.run("no-feedback")
    for query, score in zip(comparison.queries, result.scores[:, 0], strict=True):
        hits = planted.collection.search(item=query.item, limit=29)
        assert score == (1 + sum(hit.id in query.wanted for hit in hits)) / 30
    assert result.made_worse == 0


def test_qdrants_best_leads_each_of_its_strategies_in_every_round(client, planted):
    best, *each = compare(client, planted, Protocol(rounds=3)).run("qdrant")
    means = np.array([result.means for result in each])
    assert (best.means >= means.max(axis=0) - 1e-12).all()
    assert best.means[-1] == pytest.approx(means[:, -1].max())
    assert best.setting.startswith(each[means[:, -1].argmax()].strategy)


def test_queries_made_worse_are_counted_against_no_feedback(client, planted):
    comparison = compare(client, planted, Protocol(rounds=2, wrong=0.5))
    (plain,), (misled,) = comparison.run("no-feedback"), comparison.run("svm-active")
    # In a class of 30, a loss of 0.05 or more is one of two items or more.
    lost = np.rint(30 * (plain.scores[:, -1] - misled.scores[:, -1]))
    assert 0 < misled.made_worse == np.mean(lost >= 2)


@pytest.fixture
def evaluate(server, planted, tmp_path, monkeypatch):
    labels = tmp_path / "labels.csv"
    labels.write_text("id,class\n" + "".join(f"{k},{v}\n" for k, v in planted.labels.items()))
    command = [planted.collection.name, f"--labels={labels}", f"--address={server.address}"]
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(feedback, [*command, *arguments])


def test_the_command_runs_every_method_and_draws_curves(evaluate, planted, tmp_path):
    report = json.loads(evaluate("--queries=5", "--rounds=3", "--plot=curves.png", "--json").stdout)
    means = {each["method"]: each["means"] for each in report["results"] if not each["strategy"]}
    assert len(means) == 8
    assert means["auto"][3] > means["no-feedback"][3] > means["no-feedback"][0]
    with Image.open(tmp_path / "curves.png") as picture:
        assert picture.width > 500
    assert not list(planted.collection.sessions())


def test_the_command_prints_a_row_for_each_strategy(evaluate):
    lines = evaluate("--queries=2", "--method=qdrant", "--metric=precision@5").stdout.splitlines()
    assert lines[0].startswith("Precision in the top 5 by round")
    assert [line.split()[0] for line in lines[2:4]] == ["qdrant", "average_vector"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--metric=precision@0"], "there is no metric"),
        (["--plot=curves.txt"], ".png, .svg, .pdf"),
        (["--plot=missing/curves.png"], "there is no folder"),
        (["--method=keywords-only", "--keywords=0"], "keywords-only needs"),
    ],
)
def test_the_command_refuses_bad_options_before_it_starts(evaluate, arguments, problem):
    refused = evaluate(*arguments)
    assert refused.exit_code
    assert problem in f"{refused.stderr}{refused.exception}"
    assert "Running" not in refused.stderr
