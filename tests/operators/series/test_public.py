"""A floor under the results on real data, which a fault in any of the five steps would break."""

import numpy as np

from benchmarks.detection import detectors, public


def test_most_of_nabs_faults_are_found_with_few_false_alarms(public_data):
    corpus = public.nab_series(public_data)
    alerts = [detectors.alerts(series.times, series.values) for series in corpus]
    assert public.nab_score(corpus, alerts) > 55
    assert np.concatenate(alerts).mean() < 0.002
