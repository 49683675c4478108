"""`replay --load` and `--save`: the models that a replay starts with and ends with."""

from collections.abc import Iterable
from pathlib import Path

from oddwatch.consumers.records.blocks import join_blocks
from oddwatch.consumers.records.models import Model
from oddwatch.operators.detector import Detector
from oddwatch.steering import models_file
from oddwatch.terminal import counted, say


class Shelf:
    """Models that no detector of the replay holds. A key's is taken down when its readings come.

    Keys that shared a replay's timeline go on sharing it, so one that has stopped is silent. A
    deployment's keys do not, since the files may be of just a few of them.
    """

    def __init__(self) -> None:
        self.keeps = False  # whether there will be a `save`
        self._models: dict[str, Model] = {}
        self._finished: dict[str, Model] = {}  # never lent, so that saving changes no event

    def load(self, path: Path, shared: Detector) -> None:
        scratch = Detector(shared.settings)
        with models_file.reading(path) as file:
            for model in file:
                with file.checked():
                    if file.header.source == "replay" and not model.apart:
                        shared.load(model.state())
                    else:
                        self._models[model.key] = _for_replay(model, file.header.source, scratch)

    def lend(self, keys: Iterable[str], detector: Detector) -> None:
        for key in self._models.keys() & keys if self._models else ():
            if key not in detector:
                detector.load(self._models.pop(key).state())

    def put_back(self, detector: Detector) -> None:
        for key in detector.keys() if self.keeps else ():
            self._finished[key] = Model.of(key, detector.dump(key), apart=True)

    def save(self, path: Path, shared: Detector) -> None:
        with models_file.writing(path, models_file.Header("replay")) as file:
            for key in shared.keys():  # noqa: SIM118
                if key not in self._finished:
                    file.add(Model.of(key, shared.dump(key)))
            for model in (self._models | self._finished).values():
                file.add(model)
        say(f"Saved {counted(file.keys, 'key')} to {path}.")


def _for_replay(model: Model, source: str, detector: Detector) -> Model:
    """Also tries it, so that a model that cannot be used stops the replay before it starts."""
    if model.packed:
        detector.load(model.state())
    if source == "deployment":
        if model.backlog:
            detector.process(join_blocks([model.backlog]), 0.0)
        detector.rebase(model.key, detector.last_time(model.key))
        model = Model.of(model.key, detector.dump(model.key), apart=True)
    detector.forget(model.key)
    return model
