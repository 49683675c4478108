"""The `oddwatch` command with episodes taken out, to compare against."""

from unittest.mock import MagicMock

from oddwatch.cli import main
from oddwatch.consumers import process
from oddwatch.consumers.detect import shard


class NoNotetaker:
    def __init__(self, *_: object) -> None:
        self.of_rows = lambda *_: []
        self.of_event = self.census = lambda *_: None


if __name__ == "__main__":
    stage = MagicMock(unopened=0, problem=lambda _: None, look=lambda _: None)
    process.GatherStage, shard.Notetaker = lambda *_: stage, NoNotetaker
    main()
