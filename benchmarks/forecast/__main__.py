"""The tables of benchmarks/forecast/README.md. ODDWATCH_DATA must hold the corpus.

python -m benchmarks.forecast accuracy [--mstl]
python -m benchmarks.forecast bearings
"""

import argparse
import csv
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyarrow import parquet

from benchmarks.forecast import accuracy, bearings


def sources(kind: str) -> Iterator[tuple[str, str, np.ndarray, dict[str, np.ndarray]]]:
    """The family, name, times and fields of each."""
    corpus = Path(os.environ["ODDWATCH_DATA"], "corpus")
    with (corpus / "manifest.csv").open(encoding="utf-8") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["kind"] == kind]
    for row in rows:
        table = parquet.read_table(corpus / row["family"] / f"{row['name']}.parquet")
        columns = {name: table[name].to_numpy().astype(float) for name in table.column_names}
        yield row["family"], row["name"], columns.pop("time"), columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["accuracy", "bearings"])
    parser.add_argument("--mstl", action="store_true", help="a sample, beside statsforecast's MSTL")
    asked = parser.parse_args()
    if asked.table == "bearings":
        bearings.report(sources("failure"))
    else:
        accuracy.report(sources("healthy"), with_mstl=asked.mstl)


if __name__ == "__main__":
    main()
