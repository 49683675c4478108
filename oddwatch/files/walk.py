"""Going through a command's files: progress on a terminal, and a summary of each."""

from collections.abc import Callable, Iterator, Sequence

from oddwatch.consumers.errors import Failure
from oddwatch.files.reader import Batch, FileReader
from oddwatch.files.source import FileError, Source
from oddwatch.settings import Settings
from oddwatch.terminal import counted, say, show_status

_FIELDS_SHOWN = 12

# Works through a file's batches, and says in a few words what came of them.
Job = Callable[[FileReader, Iterator[Batch]], str]


def for_each_file(sources: Sequence[Source], settings: Settings, job: Job) -> None:
    """A file that cannot be read fails the command, once the others have had their turn."""
    failures = 0
    for source in sources:
        reader = FileReader(source, settings.reading)
        try:
            _summarise(reader, job(reader, _with_progress(reader)))
        except FileError as error:
            message = f"{source}: {error}"
            if reader.delivered:
                message += f" The first {counted(reader.delivered, 'row')} had been read."
            if len(sources) == 1:
                raise Failure(message) from None
            say(message)
            failures += 1
    if failures:
        raise Failure(f"{failures} of {len(sources)} files could not be read.")


def _with_progress(reader: FileReader) -> Iterator[Batch]:
    source = reader.source
    size = source.path.stat().st_size if source.path else 0

    def show() -> None:
        share = f"{source.bytes_read / size:4.0%}  " if size else ""
        show_status(f"{share}{counted(reader.rows, 'row')} of {source}")

    reader.on_progress = show
    for batch in reader:
        yield batch
        if "order" in source.notes:
            show_status(f"{counted(batch.first, 'row')} to go in {source}")


def _summarise(reader: FileReader, outcome: str) -> None:
    names = list(reader.fields)
    if len(names) > _FIELDS_SHOWN:
        names[_FIELDS_SHOWN:] = [f"and {len(names) - _FIELDS_SHOWN:,} more"]
    read = f"{counted(reader.rows, 'row')}, {counted(reader.readings, 'reading')}"
    say(f"{reader.source}: {read} ({', '.join(names)}); {outcome}.")
    for remark in filter(None, [reader.inferred(), *reader.remarks()]):
        say(f"  {remark}")
