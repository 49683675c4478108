"""Score files: a row for each row of an input file."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from consumers.errors import SettingsError
from oddwatch.files.reader import Batch
from oddwatch.files.source import Source


def check_folder(folder: Path, sources: Sequence[Source]) -> None:
    inputs = [source.path for source in sources if source.path]
    for target in (folder / source.name for source in sources):
        if target.exists() and any(map(target.samefile, inputs)):
            raise SettingsError(f"The scores would overwrite {target}. Choose another folder.")


def create(folder: Path, source: Source) -> BinaryIO:
    target = folder / source.name
    target.parent.mkdir(parents=True, exist_ok=True)
    file = target.open("wb")
    file.write(b"score,alert,in_incident\n")
    return file


def write(
    file: BinaryIO, batch: Batch, score: np.ndarray, alert: np.ndarray, in_incident: np.ndarray
) -> None:
    """Takes a value for each row of the batch's readings. Rejected rows get zeros."""
    columns = {}
    for name, values, kind in (
        ("score", score, np.float64),
        ("alert", alert, np.int8),
        ("in_incident", in_incident, np.int8),
    ):
        columns[name] = np.zeros(batch.size, kind)
        columns[name][batch.sources] = values
    pa.csv.write_csv(pa.table(columns), file, pa.csv.WriteOptions(include_header=False))
