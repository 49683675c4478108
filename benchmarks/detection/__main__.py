"""python -m benchmarks.detection: NAB, SKAB and generated series. It needs ODDWATCH_DATA."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.detection import detectors, public, synthetic
from benchmarks.tables import header, row
from training import signals

FAULTS = (*signals.FAULTS, "order", *signals.SHAPE_FAULTS)
QUIET_TARGET, WORST_TARGET = 12, 24  # in 100,000


def headline(corpus: list[public.Labelled], runs: int, **settings: float) -> list[float]:
    """NAB, then the mean and the worst family's false incidents in 100,000 readings."""
    alerts = [detectors.alerts(series.times, series.values, **settings) for series in corpus]
    rates = synthetic.false_incidents(signals.TEXTBOOK, 12_000, 300.0, runs, **settings).values()
    return [public.nab_score(corpus, alerts), 1e5 * np.mean(list(rates)), 1e5 * max(rates)]


def labelled(data: Path, corpus: list[public.Labelled]) -> None:
    scores = public.replay([series.path for series in corpus])
    print(f"NAB through replay: {public.nab_score(corpus, [s['alert'] for s in scores]):.1f}")
    with tempfile.TemporaryDirectory() as folder:
        defaults = Path(folder, "defaults.toml")
        defaults.write_text('ignore = ["anomaly", "changepoint"]')
        for settings in (Path(__file__).parents[1] / "skab.toml", defaults):
            f1, false_alarms = public.skab(data, settings)
            print(f"SKAB, {settings.name}: F1 {f1:.3f} at {false_alarms:.1f}% false alarms")


def quiet() -> None:
    families = signals.TEXTBOOK | signals.AWKWARD
    columns = {
        "5 min, 12,000 readings, in 100,000": (1e5, 12_000, 300.0, 40),
        "5 min, 100,000 readings, in 100,000": (1e5, 100_000, 300.0, 8),
        "1 s, 1,000,000 readings, in a million": (1e6, 1_000_000, 1.0, 4),
    }
    rates = [
        {name: per * rate for name, rate in synthetic.false_incidents(families, *size).items()}
        for per, *size in columns.values()
    ]
    header("False incidents", *columns)
    for family in families:
        row(family, *(column[family] for column in rates))
    row("mean of the first seven", *(np.mean([c[f] for f in signals.TEXTBOOK]) for c in rates))


def planted() -> None:
    header("Fault", "Found, 5 min", "Median delay", "Found, 1 s", "Median delay")
    for fault in (*FAULTS, "silent"):
        cells: list[object] = []
        for cadence in (300.0, 1.0):
            if fault == "silent":
                delays = synthetic.silence_delays(cadence, 20)
            else:
                delays = synthetic.fault_delays(fault, cadence, 20)
            cells += [f"{np.isfinite(delays).mean():.1%}", f"{np.nanmedian(delays):.0f}"]
        row(fault, *cells)


def sensitivity(corpus: list[public.Labelled]) -> None:
    header("false_alarms_per_month", "NAB", "False incidents a month", "Worst family")
    for allowed in (0.1, 0.3, 1, 3, 10, 30):
        nab, mean, worst = headline(corpus, 20, false_alarms_per_month=allowed)
        row(f"{allowed:g}", nab, *(f"{rate * 8640 / 1e5:.2f}" for rate in (mean, worst)))


def peers(corpus: list[public.Labelled]) -> None:
    header("Peer", "NAB, best threshold", "False incidents there", "NAB, as quiet as the target")
    for name, scorer in detectors.PEERS.items():
        real = [scorer(series.times, series.values) for series in corpus]
        healthy = [
            [scorer(*run) for run in synthetic.healthy_runs(family, 12_000, 300.0, 3)]
            for family in signals.TEXTBOOK
        ]
        curve = []
        for threshold in np.quantile(np.concatenate(real), 1 - np.geomspace(0.1, 1e-6, 80)):
            nab = public.nab_score(corpus, [detectors.above(s, threshold) for s in real])
            rates = [1e5 * np.mean([detectors.above(s, threshold) for s in f]) for f in healthy]
            curve.append((nab, np.mean(rates), max(rates)))
        passing = [
            nab for nab, mean, worst in curve if mean <= QUIET_TARGET and worst <= WORST_TARGET
        ]
        row(name, *max(curve)[:2], max(passing, default=0.0))


def main() -> None:
    if "ODDWATCH_DATA" not in os.environ:
        sys.exit("Set ODDWATCH_DATA to the folder of public data sets.")
    data = Path(os.environ["ODDWATCH_DATA"])
    corpus = public.nab_series(data)
    labelled(data, corpus)
    quiet()
    planted()
    sensitivity(corpus)
    peers(corpus)


if __name__ == "__main__":
    main()
