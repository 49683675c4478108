"""python -m benchmarks.lrkde.paper [--trials N] [--plots FOLDER]

Section 6 of the paper: error against stream length, upkeep time and query time. The four real
series need ODDWATCH_DATA. It takes about three minutes.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.lrkde import data
from benchmarks.lrkde.baselines import adaptive_kde
from benchmarks.lrkde.contenders import CONTENDERS, ISJ, OURS, PUBLISHED, follow
from benchmarks.tables import header, row

COLOURS = {name: f"C{i}" for i, name in enumerate(CONTENDERS)} | {OURS: "black"}
OFFLINE = ("scipy", ISJ)


class Experiment:
    """Every contender on one data set. A trial is its values and their true density, if known."""

    def __init__(self, trials):
        size = len(trials[0][0])
        self.lengths = [n for n in (1000, *range(5000, data.LENGTH, 5000)) if n < size] + [size]
        self.runs = {name: [] for name in CONTENDERS}
        for values, pdf in trials:
            truths = {}
            for n in self.lengths:
                self.points = data.queries(values[:n])
                self.truth = pdf(self.points) if pdf else adaptive_kde(values[:n], self.points)
                truths[n] = self.truth
            for name in CONTENDERS:
                self.runs[name].append(follow(name, values, truths))

    def mean(self, name, measure):
        """Over the trials, at each length."""
        return np.mean([[getattr(at, measure) for at in run] for run in self.runs[name]], 0)


def summary_tables(experiments):
    """Each measure at the end of the stream, by contender and then by data set."""

    def final(measure, unit, names=CONTENDERS):
        return {
            name: [e.mean(name, measure)[-1] * unit(e) for e in experiments.values()]
            for name in names
        }

    streaming = [name for name in CONTENDERS if name not in OFFLINE]
    return {
        "RMSE × 1000": final("error", lambda e: 1e3),
        "Upkeep, µs a reading": final("upkeep_seconds", lambda e: 1e6 / e.lengths[-1], streaming),
        "Query, µs a point": final("query_seconds", lambda e: 1e6),
    }


def panels(titles, columns):
    rows = -(-len(titles) // columns)
    figure = Figure((12, 3.3 * rows + 0.7), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1, title=t) for i, t in enumerate(titles)]
    return figure, axes


def save(figure, path):
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=80)


def plot_by_length(experiments, measure, label, names, path):
    figure, axes = panels(experiments, 3)
    for axis, experiment in zip(axes, experiments.values(), strict=True):
        for name in names:
            curve = experiment.mean(name, measure)
            axis.semilogy(experiment.lengths, curve, ".-", color=COLOURS[name], label=name)
        axis.set(xlabel="readings", ylabel=label)
    save(figure, path)


def plot_estimates(experiments, path):
    figure, axes = panels(experiments, 2)
    for axis, experiment in zip(axes, experiments.values(), strict=True):
        axis.fill_between(experiment.points, experiment.truth, color="0.85", label="truth")
        for name in ("Heinz", PUBLISHED, OURS):
            estimate = experiment.runs[name][-1][-1].estimate
            axis.plot(experiment.points, estimate, color=COLOURS[name], linewidth=1, label=name)
    save(figure, path)


def plot_bars(tables, sets, path):
    figure, axes = panels(tables, 1)
    for axis, table in zip(axes, tables.values(), strict=True):
        for i, (name, cells) in enumerate(table.items()):
            places = np.arange(len(sets)) + 0.08 * (i - (len(table) - 1) / 2)
            axis.bar(places, cells, 0.08, color=COLOURS[name], label=name, log=True)
        axis.set_xticks(range(len(sets)), sets)
    save(figure, path)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="draws of each mixture")
    parser.add_argument("--plots", type=Path, default=Path("build/lrkde"))
    options = parser.parse_args()
    trials = {name: [data.draw(name, s) for s in range(options.trials)] for name in data.PAPER}
    real = {name: [(values, None)] for name, values in data.real_series().items()}
    if not real:
        print("ODDWATCH_DATA is not set, so the four real series are left out.")
    experiments = {name: Experiment(each) for name, each in (trials | real).items()}

    tables = summary_tables(experiments)
    for title, table in tables.items():
        header(title, *experiments)
        for name, cells in table.items():
            row(name, *(f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells))

    folder = options.plots
    folder.mkdir(parents=True, exist_ok=True)
    streaming = tables["Upkeep, µs a reading"]
    plot_by_length(experiments, "error", "RMSE", CONTENDERS, folder / "error.png")
    plot_by_length(experiments, "upkeep_seconds", "CPU seconds", streaming, folder / "upkeep.png")
    plot_estimates(experiments, folder / "estimates.png")
    plot_bars(tables, list(experiments), folder / "totals.png")
    print(f"\nThe plots are in {folder}.")


if __name__ == "__main__":
    main()
