"""What importing, muting and exporting a large fleet costs the command in time and memory."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import usage
from oddwatch.consumers.records.models import Model
from oddwatch.operators.detector import Detector
from oddwatch.operators.engine import stored
from oddwatch.steering import models_file
from tests.broker import any_broker
from tests.consumers.deployment import Deployment, wait_for

MODELS = 100
PATIENCE_SECONDS = 1800


def write(path: Path, series: int, steps: int) -> None:
    """Keys of one field each, which makes the most keys. They take turns among a few models."""
    keys, detector = list(map(str, range(MODELS))), Detector()
    times = np.repeat(1.7e9 + 60 * np.arange(steps), MODELS)
    detector.update(keys * steps, times, np.random.default_rng(0).normal(20, 1, len(times)))
    models = [stored.unpack(detector.dump(key)) for key in keys]
    with models_file.writing(path, models_file.Header("replay")) as file:
        for number in range(series):
            model = models[number % MODELS]._replace(key=f"pump-{number}")
            file.add(Model.of(model.key, stored.pack(model)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--shards", type=int, default=12)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        any_broker() as address,
        Deployment(address, Path(name)) as site,
    ):
        given, exported = Path(name, "given"), Path(name, "exported")
        write(given, options.series, options.steps)
        print(f"{options.series:,} series make a file of {given.stat().st_size / 1e6:,.0f} MB")
        where = ("--bootstrap-servers", address, "--app-id", site.settings.app_id)
        site.create(site.input, 1)
        try:
            print("import", usage("import", given, "--shards", options.shards, *where), flush=True)
            worker = site.start(shards=options.shards, max_series=options.series)
            wait_for(lambda: worker.metric("series") == options.series, PATIENCE_SECONDS)
            site.settle(PATIENCE_SECONDS)
            print("mute", usage("mute", "pump-1*", "--for", "1h", *where), flush=True)
            worker.stop()
            print("export", usage("export", exported, *where), flush=True)
            with models_file.reading(exported) as file:
                assert sum(1 for _ in file) == options.series
        finally:
            for deleted in site.admin.delete_topics(site.settings.own_topics).values():
                deleted.result()


if __name__ == "__main__":
    main()
