"""What `oddwatch check` prints: a line for each finding, on standard output."""

from collections import Counter
from typing import Literal

from oddwatch.terminal import printable

Verdict = Literal["ok", "note", "FAIL"]


class Checklist:
    def __init__(self) -> None:
        self.counts: Counter[Verdict] = Counter()

    def add(self, verdict: Verdict, text: str) -> None:
        self.counts[verdict] += 1
        print(f"{verdict:<5} {printable(text)}", flush=True)

    def detail(self, text: str) -> None:
        print(f"{'':<8}{printable(text)}", flush=True)
