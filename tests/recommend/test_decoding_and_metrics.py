import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, jaccard_score

from rxlucid.recommend.decoding import Decoding, Lists, survivors
from rxlucid.recommend.metrics import Truth, intervals, list_scores, summarise

NO_PAIRS = np.zeros((6, 6), dtype=np.int8)
seeds = st.integers(0, 10_000)


def as_lists(chosen):
    return Lists(len(chosen), *np.nonzero(chosen))


def random_graph(random):
    upper = np.triu(random.random((6, 6)) < 0.4, 1)
    return (3 * (upper | upper.T)).astype(np.int8)


@given(seeds, st.sampled_from([0.6, 1.0]))
def test_set_decoding_finds_the_best_of_all_sets(seed, weight):
    chances = np.random.default_rng(seed).random((3, 6)) ** 3
    lists = Decoding(miss_weight=weight).lists(chances, NO_PAIRS, np.ones(3, bool))
    for row, own in enumerate(chances):
        sets = [list(one) for size in range(1, 7) for one in itertools.combinations(range(6), size)]
        best = max(sets, key=lambda one: own[one].sum() / (len(one) + weight * (own.sum() - own[one].sum())))
        assert list(lists.drugs[lists.rows == row]) == sorted(best, key=lambda drug: -own[drug])


def test_threshold_is_strict_and_an_uninformed_row_is_empty():
    chances = np.array([[0.5, 0.51, 0.9, 0.1, 0, 0], [0.9] * 6])
    lists = Decoding(threshold=0.5).lists(chances, NO_PAIRS, np.array([True, False]))
    assert (list(lists.rows), list(lists.drugs)) == ([0, 0], [2, 1])


@given(seeds)
def test_survivors_equal_going_down_the_list(seed):
    random = np.random.default_rng(seed)
    graph, lists = random_graph(random), as_lists(np.ones((1, 6)))
    allowance, kept = random.integers(-1, 2, 6), []
    for drug in range(6):
        if sum(graph[drug, other] > 0 for other in kept) <= allowance[drug]:
            kept.append(drug)
    later, earlier = (side[lists.between(graph) > 0] for side in lists.pairs)
    assert list(np.flatnonzero(survivors(later, earlier, allowance))) == kept


@given(seeds)
def test_metrics_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    scores, given_drugs, graph = (
        random.random((8, 6)).round(1),
        random.random((8, 6)) < 0.4,
        random_graph(random),
    )
    given_drugs[:, 0] = True
    chosen, truth = scores > 0.5, Truth(as_lists(given_drugs), given_drugs.sum(1))
    terms = list_scores(as_lists(chosen), truth, graph) | {"pr_auc": truth.average_precision(scores)}
    figures = summarise(pl.DataFrame(terms), has_interactions=True)
    pairs = [graph[pair] > 0 for row in chosen for pair in itertools.combinations(np.flatnonzero(row), 2)]
    jaccard, rate = jaccard_score(given_drugs, chosen, average="samples"), np.mean(pairs)
    expected = {
        "jaccard": jaccard,
        "f1": f1_score(given_drugs, chosen, average="samples"),
        "pr_auc": average_precision_score(given_drugs, scores, average="samples"),
        "ddi_rate": rate,
        "dscore_jaccard": 2 * jaccard * (1 - rate) / (jaccard + 1 - rate),
        "missed": (given_drugs & ~chosen).sum(1).mean(),
        "extra": (chosen & ~given_drugs).sum(1).mean(),
    }
    assert figures.model_dump(include=set(expected)) == pytest.approx(expected, abs=1e-6)


def test_intervals_resample_patients_and_not_visits():
    values = np.random.default_rng(0).random(200)
    once = pl.DataFrame({"patient": np.arange(200), "jaccard": values})
    low, high = intervals(once, False, seed=0)["jaccard"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.15)
    assert intervals(pl.concat([once] * 9), False, seed=0)["jaccard"] == pytest.approx((low, high))
