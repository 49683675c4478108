"""python -m benchmarks.detection [--quick | --ablate | --cross-validate]

Needs ODDWATCH_DATA. The last two compile the detector anew for each part or draw.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.detection import ablation, detectors, public, signals, synthetic, validation
from benchmarks.tables import header, row

FAULTS = (*signals.FAULTS, "order", *signals.SHAPE_FAULTS)
DRAWS = 24
QUIET_TARGET, WORST_TARGET = 12, 24  # in 100,000


def headline(corpus: list[public.Labelled], runs: int, **settings: float) -> list[float]:
    """NAB, then the mean and the worst family's false incidents in 100,000 readings."""
    alerts = [detectors.alerts(series.times, series.values, **settings) for series in corpus]
    rates = synthetic.false_incidents(signals.TEXTBOOK, 12_000, 300.0, runs, **settings).values()
    return [public.nab_score(corpus, alerts), 1e5 * np.mean(list(rates)), 1e5 * max(rates)]


def ablation_row(corpus: list[public.Labelled]) -> list[float | str]:
    nab, *rates = headline(corpus, 12)
    others = public.as_score(corpus, validation.earned_from_other_starts(corpus).mean(axis=0).sum())
    found = [np.isfinite(synthetic.fault_delays(fault, 300.0, 6)).mean() for fault in FAULTS]
    return [nab, others, *rates, *(f"{share:.0%}" for share in found)]


def labelled(data: Path, corpus: list[public.Labelled]) -> None:
    scores = public.replay([series.path for series in corpus])
    print(f"NAB through replay: {public.nab_score(corpus, [s['alert'] for s in scores]):.1f}")
    others = public.as_score(corpus, validation.earned_from_other_starts(corpus).sum(axis=1))
    print(f"From other starts: {others.mean():.1f} ({others.min():.1f} to {others.max():.1f})")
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


def altered(*options: str) -> str:
    """What this program prints with other kernels, which must not be kept in the usual cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.detection", *options]
        return subprocess.check_output(
            command, text=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )


def cross_validate(corpus: list[public.Labelled]) -> None:
    draws = [json.loads(altered("--draw", str(seed))) for seed in range(DRAWS)]
    gains = np.array([d["gains"] for d in draws if d["false_incidents"] <= QUIET_TARGET])
    print(f"{len(gains)} of {DRAWS} draws of the constants are quiet enough")
    columns = {
        "The constants in use": validation.earned_from_other_starts(corpus).mean(axis=0),
        "The mean draw": gains.mean(axis=0),
        "The best draw on the other families": validation.held_out(corpus, gains),
    }
    header("Family", "Series", *columns)
    for name in (*validation.FAMILIES, "all"):
        own = [at for at, each in enumerate(corpus) if name in (validation.family(each), "all")]
        part = [corpus[at] for at in own]
        row(name, len(own), *(public.as_score(part, gain[own].sum()) for gain in columns.values()))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true", help="one line of headline figures")
    parser.add_argument("--ablate", action="store_true", help="that line without each part")
    parser.add_argument("--cross-validate", action="store_true", help="across NAB's families")
    parser.add_argument("--without", choices=ablation.PARTS, help=argparse.SUPPRESS)
    parser.add_argument("--draw", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if "ODDWATCH_DATA" not in os.environ:
        sys.exit("Set ODDWATCH_DATA to the folder of public data sets.")
    if (options.without or options.draw is not None) and "NUMBA_CACHE_DIR" not in os.environ:
        sys.exit("This alters the kernels, and needs a NUMBA_CACHE_DIR of its own.")
    data = Path(os.environ["ODDWATCH_DATA"])
    corpus = public.nab_series(data)
    if options.without:
        ablation.remove(options.without)
        row(options.without, *ablation_row(corpus))
    elif options.draw is not None:
        validation.redraw_constants(options.draw)
        gains = validation.earned_from_other_starts(corpus).mean(axis=0)
        print(json.dumps({"gains": gains.tolist(), "false_incidents": headline(corpus, 12)[1]}))
    elif options.cross_validate:
        cross_validate(corpus)
    elif options.quick or options.ablate:
        header("Without", "NAB", "From other starts", "False incidents", "Worst family", *FAULTS)
        row("nothing", *ablation_row(corpus))
        for part in ablation.PARTS if options.ablate else ():
            print(altered("--without", part), end="", flush=True)
    else:
        labelled(data, corpus)
        quiet()
        planted()
        sensitivity(corpus)
        peers(corpus)


if __name__ == "__main__":
    main()
