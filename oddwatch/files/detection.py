"""The worker's detector, fed from files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from oddwatch.consumers.errors import Failure
from oddwatch.files import scores
from oddwatch.files.reader import Batch, FileReader
from oddwatch.files.source import Source
from oddwatch.files.walk import for_each_file
from oddwatch.operators.detector import Detector
from oddwatch.operators.episodes.stream import Episodes
from oddwatch.operators.episodes.wording import Episode
from oddwatch.operators.events import Event
from oddwatch.report import page
from oddwatch.report.from_replay import Record
from oddwatch.settings import Settings
from oddwatch.steering import models_file
from oddwatch.steering.replays import Shelf
from oddwatch.terminal import counted, print_json, say, show_status


def replay_files(
    sources: Sequence[Source],
    settings: Settings,
    folder: Path | None,
    report: Path | None = None,
    *,
    episodes: bool = False,
    load: Path | None = None,
    save: Path | None = None,
) -> None:
    """Writes scores to `folder` and a page to `report`, where they are given."""
    if folder:
        scores.check_folder(folder, sources)
    if report:
        page.check_target(report, sources)
    if save:
        models_file.check_target(save)
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    replay = _Replay(settings, folder, Record() if report else None, episodes, len(sources))
    if load:
        replay.shelf.load(load, replay.shared.detector)
    replay.shelf.keeps = save is not None
    failure = None
    try:
        for_each_file(sources, settings, replay.replay)
    except Failure as error:
        failure = error  # what could be read is still worth a report
    replay.flush(replay.shared)
    if save and failure:
        say(f"{save} was not written, since a file could not be read.")
    elif save:
        replay.shelf.save(save, replay.shared.detector)
    if report and replay.record and replay.record.readings:
        show_status("Writing the report.")
        page.write(report, replay.record.finish([str(s.name) for s in sources], settings.detection))
        say(f"The report is in {report}.")
    if failure:
        raise failure


class _Replay:
    """A key's model carries over from file to file, as from one day's export to the next.

    A file that names no keys is a sensor with a timeline of its own. It gets a detector to itself,
    so that the dates in another file cannot make it look silent.
    """

    def __init__(
        self,
        settings: Settings,
        folder: Path | None,
        record: Record | None,
        prints_episodes: bool,
        files: int,
    ) -> None:
        self.record = record
        self.shelf = Shelf()
        self._settings = settings
        self._folder = folder
        self._prints_episodes = prints_episodes
        self._files = files
        self.shared = self._new_episodes(0)

    def _new_episodes(self, other_keys: int) -> Episodes:
        detector = Detector(self._settings.detection, max_series=self._settings.worker.max_series)
        return Episodes(detector, other_keys=other_keys)

    def flush(self, episodes: Episodes) -> None:
        self._tell(episodes.flush(), [])

    def _tell(self, episodes: list[Episode], incidents: list[Event]) -> None:
        print_json(episodes if self._prints_episodes else incidents)
        if self.record:
            for episode in episodes:
                self.record.history.note_episode(episode)

    def replay(self, reader: FileReader, batches: Iterator[Batch]) -> str:
        episodes, detector, file = self.shared, None, None
        incidents = late = 0
        with ExitStack() as stack:
            for batch in batches:
                if detector is None and len(batch.readings):
                    alone = set(batch.readings.keys) == {reader.source.key}
                    if alone:
                        episodes = self._new_episodes(self._files - 1)
                        stack.callback(self.flush, episodes)
                        stack.callback(self.shelf.put_back, episodes.detector)
                    detector = episodes.detector
                    if alone and self.record:
                        stack.callback(self.record.close, detector)
                self.shelf.lend(batch.readings.keys, episodes.detector)
                results = episodes.detector.process(
                    batch.readings, scores=bool(self._folder or self.record)
                )
                marks = episodes.take(batch.readings, results)
                self._tell(episodes.collect(), results.events)
                if self.record and detector:
                    numbered = bool((batch.readings.times == batch.first + batch.sources).all())
                    self.record.add(detector, batch.readings, results, numbered=numbered)
                incidents += sum(event["status"] == "open" for event in results.events)
                late += results.late
                for row, reason in results.refused:
                    reader.reject(int(batch.sources[row]), "refused", reason)
                if self._folder:
                    file = file or stack.enter_context(scores.create(self._folder, reader.source))
                    scores.write(file, batch, results, marks)
        return counted(incidents, "incident") + (f", {late:,} out of order" if late else "")
