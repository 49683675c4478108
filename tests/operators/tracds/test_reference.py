"""TRACDS against the slides, and against results recorded from the authors' R package rEMM."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.tracds import streams
from oddwatch import TRACDS


def test_the_example_of_the_slides_step_by_step():
    path = [1, 2, 3, 2, 3, 4, 4, 2, 3, 4]
    model, counts = TRACDS(threshold=1), np.zeros((4, 4))
    assert model.transition_counts.shape == (0, 0)
    for step, cluster in enumerate(path):
        assert model.update([[10 * cluster, 0]]).tolist() == [cluster]
        if step:
            counts[path[step - 1] - 1, cluster - 1] += 1
        size = max(path[: step + 1])
        assert_array_equal(model.transition_counts, counts[:size, :size], strict=True)
        assert model.current == cluster
    assert_array_equal(counts, [[0, 1, 0, 0], [0, 0, 3, 0], [0, 1, 0, 2], [0, 1, 0, 1]])


def close(actual, expected):
    assert_allclose(actual, np.array(expected, float), rtol=1e-9, atol=0)


class Case:
    """Runs each recorded step. rEMM reuses ids, so its clusters are matched to ours by position."""

    def __init__(self, folder, params):
        self.folder, self.ours = folder, {None: 0}
        self.model = TRACDS(*(params[n] for n in ("threshold", "measure", "centroids", "lambda")))

    def run(self, step):
        expect = step["expect"]
        found = getattr(self, step["op"])(step, expect)
        if "model" in expect:
            self.compare(expect["model"])
        if "sequence" in expect:
            assert found.tolist() == self.ids(expect["sequence"])

    def ids(self, theirs):
        return [self.ours[id_] for id_ in theirs]

    def points(self, step):
        given = step["input"]
        if "rows" in given:
            return np.array(given["rows"], float)
        rows = np.genfromtxt(self.folder / "data" / given["csv"], delimiter=",", skip_header=1)
        return rows[given["start"] : given["stop"]] + given["add"]

    def compare(self, theirs):
        model = self.model
        self.ours = {None: 0} | dict(zip(theirs["ids"], model.ids, strict=True))
        assert (model.current or 0) == self.ours[theirs["current"]]
        close(model.centres, theirs["centers"])
        close(model.weights, theirs["cluster_counts"])
        close(model.radii, theirs["thresholds"])
        close(model.transition_counts, theirs["transition_counts"])
        close(model.initial_counts, theirs["initial_counts"])
        for prior, suffix in enumerate(["", "_prior"]):
            close(model.transition_probabilities(prior), theirs[f"probabilities{suffix}"])
            close(model.initial_probabilities(prior), theirs[f"initial_probabilities{suffix}"])

    def build(self, step, expect):
        return self.model.update(self.points(step))

    def reset(self, step, expect):
        self.model.end_sequence()
        assert self.model.current is expect["current"]

    def fade(self, step, expect):
        self.model.fade(step["t"] * step["lambda"])

    def prune(self, step, expect):
        if step["clusters"]:
            self.model.prune_clusters(step["count_threshold"])
        if step["transitions"]:
            self.model.prune_transitions(step["count_threshold"])

    def merge_clusters(self, step, expect):
        self.model.merge(*self.ids(step["ids"]))

    def remove_clusters(self, step, expect):
        self.model.remove(*self.ids(step["ids"]))

    def find_clusters(self, step, expect):
        ids, distances = self.model.find_clusters(self.points(step), step["match"])
        # A point on a centre is at 0 give or take rounding, for the angular measures.
        assert_allclose(distances, expect["distances"], rtol=1e-9, atol=1e-15)
        return ids

    def predict(self, step, expect):
        query = step["n"], self.ours[step["from"]], int(step["prior"])
        close(self.model.predict_probabilities(*query), expect["true_n_step_probabilities"])
        assert self.model.predict(*query) in self.ids(expect["true_best_ids"])

    def transition_table(self, step, expect):
        sources, targets, probabilities = self.model.transition_table(
            self.points(step), step["match"], int(step["prior"]), step["initial_transition"]
        )
        assert sources.tolist() == self.ids(expect["from"])
        assert targets.tolist() == self.ids(expect["to"])
        close(probabilities, expect["probabilities"])

    def score(self, step, expect):
        options = step["match"], int(step["prior"]), step["normalize"], step["initial_transition"]
        for method, value in expect.items():
            close(self.model.score(self.points(step), method, *options), value)


@pytest.mark.parametrize("number", range(1, 12))
def test_a_recorded_case_of_remm(number, public_data):
    (path,) = (public_data / "remm" / "cases").glob(f"{number:02}_*.json")
    recorded = json.loads(path.read_text())
    case = Case(public_data / "remm", recorded["params"])
    for step in recorded["steps"]:
        case.run(step)


@pytest.mark.parametrize("number", range(9))
def test_the_recorded_aucs_of_a_synthetic_stream(number, public_data):
    row = streams.recorded(public_data)[number]
    stream, radius = streams.read(public_data, row["file"]), float(row["threshold"])
    model = TRACDS(radius, centroids=False)
    found = [*streams.aucs(model, *stream)]
    found.append(streams.aucs(TRACDS(radius, centroids=False, prior=1), *stream)[1])
    columns = ("file_auc_clust", "file_auc_tracds", "file_auc_tracds_laplace")
    assert found == pytest.approx([float(row[column]) for column in columns], abs=1e-4)
    assert len(model) == int(row["file_clusters"])


def test_the_recorded_aucs_of_16s(public_data):
    found = streams.aucs(TRACDS(13, centroids=False), *streams.read(public_data, "16s_402.csv.gz"))
    assert np.round(found, 3).tolist() == [0.540, 0.678]


def test_with_no_radius_it_does_as_well_as_the_slides(public_data):
    rows = [row for row in streams.recorded(public_data) if row["file"].startswith("slow")]
    ours = [streams.aucs(TRACDS(), *streams.read(public_data, row["file"]))[1] for row in rows]
    assert np.mean(ours) >= np.mean([float(row["slides_tracds"]) for row in rows])
