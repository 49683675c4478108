"""Rereading a worker's settings, when its file changes and on SIGHUP."""

import logging
import signal
import threading
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from oddwatch.consumers.errors import SettingsError
from oddwatch.operators.settings import DetectionSettings
from oddwatch.settings import Settings

log = logging.getLogger("oddwatch.consumers.reload")

# A change counts once the file has stood still this long, since an editor may empty it first.
LOOK_SECONDS = 0.5


class Reloader:
    """Make it first of all, and in the main thread: it takes SIGHUP over, and then loads."""

    def __init__(
        self, file: Path | None, load: Callable[[], Settings], stop: threading.Event
    ) -> None:
        self._file, self._load, self._stop = file, load, stop
        self._is_asked = False
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, self._ask)
        self._loaded = self._stamp()
        self.started_with = load()
        self._detection = self.started_with.detection

    def follow(self, apply: Callable[[DetectionSettings], None]) -> None:
        threading.Thread(target=self._watch, args=[apply], name="reload", daemon=True).start()

    def _watch(self, apply: Callable[[DetectionSettings], None]) -> None:
        seen = self._loaded
        while not self._stop.wait(LOOK_SECONDS):
            before, seen = seen, self._stamp()
            if seen == before and (self._is_asked or seen != self._loaded):
                self._is_asked, self._loaded = False, seen
                self._reload(apply)

    def _reload(self, apply: Callable[[DetectionSettings], None]) -> None:
        """Only names are logged, since a value may be a secret."""
        try:
            if self._file and self._file.exists() and not self._file.is_file():
                raise SettingsError(f"{self._file} is not a regular file, so it cannot be reread.")
            settings = self._load()
        except SettingsError as error:
            log.error("The settings were not reloaded, and nothing has changed: %s", error)
            return
        fixed = _differences(self.started_with.worker, settings.worker)
        fixed += _differences(self.started_with.reading, settings.reading)
        if changed := _differences(self._detection, settings.detection):
            self._detection = settings.detection
            apply(settings.detection)
            log.info("Reloaded the settings. Changed: %s.", ", ".join(changed))
        elif not fixed:
            log.info("Reloaded the settings. Nothing has changed.")
        if fixed:
            log.warning("These settings change only at a restart: %s.", ", ".join(fixed))

    def _ask(self, _number: int, _frame: object) -> None:
        self._is_asked = True

    def _stamp(self) -> tuple[int, ...] | None:
        """Of what the name leads to now. Kubernetes changes a ConfigMap by moving a link."""
        try:
            found = self._file.stat() if self._file and self._file.is_file() else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def _differences(old: Struct, new: Struct) -> list[str]:
    return [name for name in old.__struct_fields__ if getattr(old, name) != getattr(new, name)]
