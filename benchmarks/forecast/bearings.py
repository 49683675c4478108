"""How early a bearing that is run to failure gets a warning. Its last row is the failure."""

from collections.abc import Iterable

from benchmarks import tables
from oddwatch import Detector
from oddwatch.operators.episodes.stream import Episodes
from oddwatch.operators.incidents.reasons import span
from oddwatch.operators.inputs import as_readings
from oddwatch.selection import epoch_seconds


def report(sources: Iterable[tuple]) -> None:
    tables.header(
        "Bearing", "Life", "First warning", "Lasting warning", "Warnings before it", "Called normal"
    )
    for _, name, times, columns in sources:
        episodes, readings = Episodes(Detector()), as_readings(name, times, columns)
        results = episodes.detector.process(readings)
        episodes.take(readings, results)
        warned, standing = {}, set()
        for event in episodes.flush():
            if event["severity"] != "info":
                warned.setdefault(event["id"], epoch_seconds(event["time"]))
                (standing.discard if event["status"] == "closed" else standing.add)(event["id"])
        first = min(warned.values(), default=None)
        lasting = min((warned[each] for each in standing), default=None)
        accepted = [
            epoch_seconds(event["time"])
            for event in results.events
            if event.get("end") == "accepted"
            or (event["kind"], event["status"]) == ("drift", "open")
        ]
        life = times[-1] - times[0]
        leads = [
            "none" if at is None else f"{span(times[-1] - at)} ({(times[-1] - at) / life:.0%})"
            for at in (first, lasting)
        ]
        before = sum(lasting is None or at < lasting for at in warned.values())
        normal = [
            sum(at is not None and each >= at for each in accepted) for at in (first, lasting)
        ]
        tables.row(name, span(life), *leads, before, "{}; {}".format(*normal))
