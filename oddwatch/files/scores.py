"""Score files: a row for each row of an input file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from oddwatch.consumers.errors import SettingsError
from oddwatch.files.reader import Batch
from oddwatch.files.source import Source
from oddwatch.operators.results import Results


def check_folder(folder: Path, sources: Sequence[Source]) -> None:
    if folder.is_file():
        raise SettingsError(f"--scores needs a folder, and {folder} is a file.")
    inputs = [source.path for source in sources if source.path]
    for target in (folder / source.name for source in sources):
        if target.exists() and any(map(target.samefile, inputs)):
            raise SettingsError(f"The scores would overwrite {target}. Choose another folder.")


class ScoreFile:
    """Batches that come ahead of their place in the file wait in a temporary one."""

    def __init__(self, file: BinaryIO, spool: BinaryIO) -> None:
        self._file, self._spool = file, spool
        self._rows = 0
        self._waiting: dict[int, tuple[int, int, int]] = {}  # by first row: rows, place, bytes

    def add(self, batch: Batch, text: bytes) -> None:
        self._waiting[batch.first] = (batch.size, self._spool.seek(0, 2), len(text))
        self._spool.write(text)
        while self._rows in self._waiting:
            rows, place, size = self._waiting.pop(self._rows)
            self._spool.seek(place)
            self._file.write(self._spool.read(size))
            self._rows += rows
        if not self._waiting:
            self._spool.truncate(0)


@contextmanager
def create(folder: Path, source: Source) -> Iterator[ScoreFile]:
    target = folder / source.name
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file, TemporaryFile() as spool:
        file.write(b"score,alert,in_incident,episode\n")
        yield ScoreFile(file, spool)


def write(file: ScoreFile, batch: Batch, results: Results, episode: np.ndarray) -> None:
    """Takes a value for each row of the batch's readings.

    Rejected rows get zeros, and a line that holds a batch gets the highest of its items.
    """
    columns = {}
    for name, values, kind in (
        ("score", results.score, np.float64),
        ("alert", results.alert, np.int8),
        ("in_incident", results.in_incident, np.int8),
        ("episode", episode, np.int8),
    ):
        columns[name] = np.zeros(batch.size, kind)
        columns[name][batch.sources] = values
        np.maximum.at(columns[name], batch.sources, values.astype(kind))
    pa.csv.write_csv(
        pa.table(columns), text := BytesIO(), pa.csv.WriteOptions(include_header=False)
    )
    file.add(batch, text.getvalue())
