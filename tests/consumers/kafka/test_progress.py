"""What /healthz says of a stage, in simulated time."""

from oddwatch.consumers.kafka.progress import Progress

BUSY, OTHER = ("in", 0), ("in", 1)


class Stage:
    def __init__(self):
        self.progress, self.now, self.log = Progress(), 0, []
        for partition in (BUSY, OTHER):
            self.progress.opened(partition, 0)

    def run(self, seconds, end, settled=None, each_second=lambda: None):
        """BUSY commits all the while. Returns the problems that were seen."""
        seen = []
        for self.now in range(self.now + 1, self.now + seconds + 1):  # noqa: B020
            self.progress.committed({BUSY: self.now})
            each_second()
            ends = {BUSY: self.now + 5, OTHER: end}
            stable = {at: ends[at] for at in self.progress.unmoved(ends)}
            if OTHER in stable and settled is not None:
                stable[OTHER] = settled
            self.log += self.progress.observe(ends, stable, self.now)
            seen += filter(None, [self.progress.problem(self.now)])
        return seen


def test_one_partition_that_gives_nothing_is_named_though_others_commit():
    stage = Stage()
    assert stage.run(100, end=0) == stage.run(30, end=7) == []
    assert "partition 1, for 31 s, while 7 offsets wait: none can be" in stage.run(2, end=7)[0]
    stage.progress.fetched(OTHER, 7, is_record=True)
    assert "no commit succeeds" in stage.run(1, end=7)[0]
    stage.progress.note("the disk is full", stage.now)
    assert "the disk is full" in stage.run(1, end=7)[0]
    stage.progress.committed({OTHER: 7})
    assert stage.progress.problem(stage.now) is None


def test_markers_and_a_partition_that_waits_its_turn_are_no_stall():
    stage = Stage()
    stage.progress.fetched(OTHER, 7, is_record=True)
    stage.progress.fetched(OTHER, 8, is_record=False)
    stage.progress.committed({OTHER: 7})
    assert stage.run(100, end=8) == []
    assert stage.run(100, end=9, each_second=lambda: stage.progress.excuse([OTHER])) == []


def test_a_producer_that_commits_once_a_minute_is_healthy_and_one_that_hangs_is_named():
    stage = Stage()
    for minute in range(5):
        assert stage.run(60, end=100 * minute + 99, settled=100 * minute) == []
        stage.progress.committed({OTHER: 100 * minute + 100})
    assert len(stage.log) == 1  # before its habit was known
    problems = stage.run(200, end=599, settled=500)
    assert "open transaction in in, partition 1, at offset 500" in problems[0]
    assert len(stage.log) == 2


def test_errors_that_go_on_are_a_stall_even_with_no_partition_open():
    progress = Progress()
    for now in range(32):
        assert progress.problem(now - 1) is None
        progress.troubled("no coordinator", now)
    assert progress.problem(31) == "has been failing for 31 s: no coordinator"
    progress.untroubled()
    assert progress.problem(32) is None
