import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pathwood_services.harmonic.solver import solve_harmonic


def solve(weights, marks, priors, pull):
    """`marks` is NaN at the free nodes."""
    clamped = ~np.isnan(marks)
    values = np.where(clamped, marks, priors).astype(np.float32)
    pulls = np.broadcast_to(np.float32(pull), len(marks))
    return solve_harmonic(sparse.csr_array(weights, dtype=np.float32), clamped, values, pulls)


def path(count):
    return np.eye(count, k=1) + np.eye(count, k=-1)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 60),
    density=st.sampled_from([0, 0.03, 0.2, 1]),
    marked=st.sampled_from([0, 0.1, 0.5, 1]),
    pull=st.sampled_from([1e-4, 0.01, 1, 100]),
)
def test_it_equals_the_dense_closed_form(seed, count, density, marked, pull):
    random = np.random.default_rng(seed)
    weights = np.triu(random.random((count, count)) * (random.random((count, count)) < density), 1)
    weights += weights.T
    free = random.random(count) >= marked
    marks = np.where(free, np.nan, random.integers(2, size=count))
    priors, pulls = random.random(count), pull * random.uniform(1, 3, count)
    system = np.diag(weights.sum(axis=1) + pulls) - weights
    expected = marks.copy()
    expected[free] = np.linalg.solve(
        system[np.ix_(free, free)],
        weights[np.ix_(free, ~free)] @ marks[~free] + (pulls * priors)[free],
    )
    assert solve(weights, marks, priors, pulls) == pytest.approx(expected, abs=1e-4)


def test_a_faint_prior_gives_the_pure_function():
    marks = np.array([1, np.nan, np.nan, np.nan, 0])
    assert solve(path(5), marks, 0, 1e-9) == pytest.approx([1, 0.75, 0.5, 0.25, 0])


def test_the_prior_orders_nodes_when_all_marks_are_relevant():
    function = solve(path(4), np.array([1, np.nan, np.nan, np.nan]), 0, 0.1)
    assert (np.diff(function) < 0).all()


def test_a_component_with_no_mark_keeps_its_prior():
    weights = np.kron(np.eye(2), path(2))
    function = solve(weights, np.array([1, 0, np.nan, np.nan]), 0.3, 0.1)
    assert function[2:] == pytest.approx(0.3)


def test_the_prior_orders_nodes_beyond_a_wall_of_irrelevant_marks():
    function = solve(path(4), np.array([1, 0, np.nan, np.nan]), [0, 0, 0.2, 0.9], 0.1)
    assert 0 < function[2] < function[3]


def test_a_free_node_with_no_pull_is_refused():
    with pytest.raises(ValueError, match="no pull"):
        solve(path(2), np.array([1, np.nan]), 0, 0)
