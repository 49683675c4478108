"""The chain as an outside clusterer drives it, against dictionaries that fade eagerly."""

import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddwatch import TransitionChain


class Naive:
    """Counts by pair of labels. Sequences begin from None."""

    def __init__(self, fading):
        self.fading, self.counts, self.ids, self.current = fading, Counter(), [], None

    def reroute(self, shares):
        before, self.counts = self.counts, Counter()
        for pair, count in before.items():
            ends = [shares.get(end, {end: 1}).items() for end in pair]
            for (source, p), (target, q) in itertools.product(*ends):
                self.counts[source, target] += count * p * q

    def create(self, label):
        self.ids.append(label)

    def assign(self, label):
        self.fade(self.fading)
        self.counts[self.current, label] += 1
        self.current = label

    def end_sequence(self):
        self.current = None

    def fade(self, halvings):
        self.counts = Counter({pair: n * 2**-halvings for pair, n in self.counts.items()})

    def remove(self, label, heir=None):
        self.reroute({label: {} if heir is None else {heir: 1}})
        self.ids.remove(label)
        self.current = heir if self.current == label else self.current

    def merge(self, survivor, *absorbed):
        for label in absorbed:
            self.remove(label, survivor)

    def split(self, parent, child, share):
        self.create(child)
        self.reroute({parent: {parent: 1 - share, child: share}})

    def prune_transitions(self, rare):
        kept = {pair: n for pair, n in self.counts.items() if n > rare or pair[0] is None}
        self.counts = Counter(kept)


def any_operation(rng, ids):
    free = str(rng.choice(sorted({f"c{n}" for n in range(60)} - set(ids))))
    if len(ids) < 3:
        return "create", free
    a, b, c = rng.permutation(ids)[:3].tolist()
    choices = {
        ("assign", a): 60,
        ("create", free): 6,
        ("split", a, free, rng.random()): 6,
        ("remove", a): 3,
        ("merge", a, b): 2,
        ("merge", a, b, c): 1,
        ("fade", float(rng.choice([0.1, 2, 40], p=[0.6, 0.3, 0.1]))): 3,
        ("prune_transitions", 0.3 * rng.random()): 1,
        ("end_sequence",): 2,
    }
    weights = np.array(list(choices.values()))
    return list(choices)[rng.choice(len(choices), p=weights / weights.sum())]


def everything(chain):
    return np.vstack([chain.initial_counts, chain.transition_counts])


@pytest.mark.parametrize("seed", range(6))
def test_any_operations_conserve_counts_and_match_eager_fading(seed):
    rng, fading = np.random.default_rng(seed), [0, 0.01, 0.3][seed % 3]
    chain, naive = TransitionChain(fading=fading, order=1 + seed % 2, contexts=16), Naive(fading)
    for _ in range(400):
        name, *arguments = any_operation(rng, naive.ids)
        before = everything(chain).sum()
        if name == "assign" and chain.current is not None:
            chances = chain.predict_probabilities()
            assert chances.sum() == pytest.approx(1)
        getattr(chain, name)(*arguments)
        getattr(naive, name)(*arguments)

        expected = [[naive.counts[a, b] for b in naive.ids] for a in [None, *naive.ids]]
        assert_allclose(everything(chain), expected, rtol=1e-10, atol=1e-250)
        assert (chain.ids, chain.current) == (naive.ids, naive.current)
        if name in ("merge", "split"):
            assert everything(chain).sum() == pytest.approx(before, rel=1e-12)
        for prior in (0, 1):
            assert_allclose(chain.transition_probabilities(prior).sum(axis=1), 1)
    # Nothing dangles: a cluster in a place that was used before starts with no transitions.
    chain.remove(*chain.ids)
    for label in range(70):
        chain.create(label)
    assert not everything(chain).any()
    assert not chain.update([0, 1, 0])[1:].any()


def test_the_three_estimates():
    chain = TransitionChain()
    chain.update(list("aabab"))
    assert_allclose(chain.transition_probabilities(), [[1 / 3, 2 / 3], [1, 0]])
    assert_allclose(chain.transition_probabilities(1), [[2 / 5, 3 / 5], [2 / 3, 1 / 3]])
    assert_allclose(chain.transition_probabilities([3, 1]), [[4 / 7, 3 / 7], [4 / 5, 1 / 5]])
    assert_allclose(chain.transition_probabilities([[7, 0], [0, 1]]), [[0.8, 0.2], [0.5, 0.5]])


def test_second_order_sees_a_cycle_that_first_order_cannot():
    first, second = TransitionChain(), TransitionChain(order=2)
    for chain in (first, second):
        chain.update(list("abac" * 100 + "aba"))
    assert [second.predict(steps) for steps in range(1, 9)] == list("cabacaba")
    assert first.assign("b") == pytest.approx(0.5, abs=0.01)
    assert second.assign("b") < 0.01


def test_an_unseen_pair_backs_off_to_first_order():
    first, second = TransitionChain(), TransitionChain(order=2)
    for chain in (first, second):
        chain.update(list("abac" * 10 + "da"))
    assert second.assign("b") == first.assign("b") == 0.5


@pytest.mark.parametrize("contexts", [3, 4096])
def test_second_order_predicts_what_it_then_scores(contexts):
    chain = TransitionChain(order=2, contexts=contexts, prior=0.5)
    chain.update((np.random.default_rng(0).geometric(0.2, 3000) % 11).tolist())
    state = chain.dump()
    scored = [TransitionChain.load(state).assign(label) for label in chain.ids]
    assert_allclose(chain.predict_probabilities(), scored)
    assert sum(scored) == pytest.approx(1)


def test_second_order_predicts_as_the_chain_of_pairs_does():
    path = (np.random.default_rng(1).geometric(0.4, 300) % 3).tolist()
    chain = TransitionChain(order=2)
    chain.update(path)
    at = [chain.ids.index(label) for label in path]
    triples = np.zeros((3, 3, 3))
    np.add.at(triples, (at[:-2], at[1:-1], at[2:]), 1)
    escape = np.maximum((triples > 0).sum(axis=2, keepdims=True), 1)
    chances = triples + escape * chain.transition_probabilities()
    chances /= chances.sum(axis=2, keepdims=True)
    pairs = np.zeros((3, 3))
    pairs[at[-2], at[-1]] = 1
    for steps in range(1, 6):
        pairs = np.einsum("ab,abc->bc", pairs, chances)
        assert_allclose(chain.predict_probabilities(steps), pairs.sum(axis=0))


def test_a_small_table_keeps_the_common_pairs_through_a_flood_of_rare_ones():
    chain = TransitionChain(order=2, contexts=32)
    chain.update(list("abac" * 100))
    chain.update(np.random.default_rng(0).integers(200, size=5000))
    assert chain.update(list("abacab"))[3:].min() > 0.95


def test_a_label_used_again_starts_afresh():
    chain = TransitionChain(order=2)
    chain.update(list("abac" * 10))
    chain.retain(list("ab"))
    assert chain.ids == ["a", "b"]
    assert chain.update(list("bac"))[-1] == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda chain: chain.update(["a", "new", 1.5]), "label"),
        (lambda chain: chain.update(list("cde")), "max_clusters"),
        (lambda chain: chain.update("idle"), "write one as"),
        (lambda chain: chain.retain("idle"), "write one as"),
        (lambda chain: chain.assign(None), "label"),
        (lambda chain: chain.create("a"), "already"),
        (lambda chain: chain.split("a", "b"), "already"),
        (lambda chain: chain.split("a", "c", 1.5), "share"),
        (lambda chain: chain.merge("a", "a"), "twice"),
        (lambda chain: chain.remove("a", "z"), "no cluster 'z'"),
    ],
)
def test_a_wrong_call_changes_nothing(call, cause):
    chain = TransitionChain(max_clusters=4)
    chain.update(list("abab"))
    with pytest.raises(ValueError, match=cause):
        call(chain)
    assert chain.ids == ["a", "b"]
    assert_array_equal(everything(chain), [[1, 0], [0, 2], [1, 0]])


@pytest.mark.parametrize("dtype", [None, "string", "category"])
def test_a_missing_label_in_a_pandas_series_ends_the_sequence(dtype):
    chain = TransitionChain()
    chain.update(pd.Series(["a", "b", None, "a"], dtype=dtype))
    assert_array_equal(everything(chain), [[2, 0], [0, 1], [0, 0]])


def test_labels_stay_text_in_the_graph():
    chain, label = TransitionChain(), 'x"]; 1 -> 1 [\\'
    chain.update([np.int64(7), label])
    assert chain.to_dot().splitlines() == [
        "digraph {",
        '  0 [label="7"];',
        r'  1 [label="x\"]; 1 -> 1 [\\"];',
        '  0 -> 1 [label="1"];',
        "}",
    ]
    edge = {"source": 7, "target": label, "count": 1, "probability": 1}
    assert json.loads(json.dumps(chain.graph()))["edges"] == [edge]


def test_rivers_dbstream_can_drive_it():
    pytest.importorskip("river")
    from benchmarks.tracds.outside import dbstream_scores

    path = np.resize([0.0, 1, 2], 300)
    path[250] = 2
    _, probabilities = dbstream_scores(np.column_stack([path, path]), radius=0.3)
    assert np.flatnonzero(probabilities[10:] < 0.5).tolist() == [240, 241]
