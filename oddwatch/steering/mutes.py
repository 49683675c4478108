"""`oddwatch mute` and `oddwatch unmute`."""

import time
from datetime import UTC, datetime
from typing import Any

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.kafka.dispatch import Outcome, Sender
from oddwatch.consumers.records.commands import MAX_MUTES, Mute, Unmute
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.terminal import counted, print_columns, print_json, say, wants_json

MAX_CHARACTERS = 1000
MAX_YEARS = 10


def begin(worker: WorkerSettings, pattern: str, field: str, until: float, why: str) -> None:
    _check(pattern, field, why)
    if until > time.time() + MAX_YEARS * 366 * 86400:
        raise SettingsError(f"--for takes {MAX_YEARS} years at most.")
    sender = _sender(worker, "mute")
    mute = Mute(sender.id, pattern, field, until, why)
    outcome = _tell_all(sender, mute)
    what = f"{_named(pattern, field)} until {describe(mute)['until'][:19].replace('T', ' ')} UTC"
    if outcome.counts["too_many"]:
        raise Failure(f"Not muted: there are {MAX_MUTES:,} mutes. End some with `oddwatch unmute`.")
    if outcome.waiting:
        say(f"The mute of {what} is stored, but {pending(outcome)}")
    elif keys := outcome.counts["keys"]:
        say(f"Muted {what}: {counted(keys, 'key')}, and any that appear later.")
    else:
        missing = "key" if field == "*" else "field"
        say(
            f"No {missing} matches yet, so nothing is muted now. Muted {what}, for any that appear."
        )


def end(worker: WorkerSettings, pattern: str, field: str) -> None:
    _check(pattern, field)
    sender = _sender(worker, "unmute")
    outcome = _tell_all(sender, Unmute(sender.id, pattern, field))
    if outcome.waiting:
        say(f"The end of the mutes of {_named(pattern, field)} is stored, but {pending(outcome)}")
    elif mutes := max(receipt.counts["mutes"] for receipt in outcome.receipts):
        say(f"Ended {counted(mutes, 'mute')}, of {counted(outcome.counts['keys'], 'key')}.")
    else:
        raise Failure(
            f"No mute matches {_named(pattern, field)}, so nothing has changed. "
            "`oddwatch mute` lists them."
        )


def show(worker: WorkerSettings, as_json: bool | None) -> None:
    mutes = sorted(_sender(worker, "list the mutes").mutes(), key=lambda mute: mute.until)
    rows = [describe(mute) for mute in mutes if mute.until > time.time()]
    if not rows:
        say("Nothing is muted by `oddwatch mute`.")
    elif wants_json(as_json):
        print_json(rows)
    else:
        cells = [(r["key"], r["field"], r["until"][:19].replace("T", " "), r["why"]) for r in rows]
        print_columns(("Keys", "Fields", "Until (UTC)", "Why"), cells)


def describe(mute: Mute) -> dict[str, Any]:
    until = datetime.fromtimestamp(mute.until, UTC).isoformat(timespec="milliseconds")
    return {"key": mute.key, "field": mute.field, "until": f"{until[:-6]}Z", "why": mute.why}


def pending(outcome: Outcome) -> str:
    """The end of a sentence about a command that is not confirmed."""
    where = f" in {counted(outcome.waiting, 'shard')}" if outcome.receipts else ""
    return f"no worker has come to it yet{where}. One will."


def _sender(worker: WorkerSettings, action: str) -> Sender:
    return Sender(Cluster(worker, clients.connect(worker)), action)


def _tell_all(sender: Sender, command: Mute | Unmute) -> Outcome:
    sender.send_whole((shard, command) for shard in range(sender.shards))
    return sender.wait()


def _named(pattern: str, field: str) -> str:
    return repr(pattern) if field == "*" else f"the field {field!r} of {pattern!r}"


def _check(pattern: str, field: str, why: str = "") -> None:
    if not pattern or not field:
        raise SettingsError("A pattern cannot be empty. '*' matches everything.")
    for text in (pattern, field, why):
        if len(text) > MAX_CHARACTERS:
            raise SettingsError(f"A pattern or note takes {MAX_CHARACTERS:,} characters at most.")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise SettingsError(f"{text!r} is not text in UTF-8.") from None
