from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.terminal import counted, say, show_status


def report(
    file: Annotated[Path, Argument(metavar="FILE.html", help="The page to write.")],
    since: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="From this time, as in 2026-01-31T22:00, or 7d ago.  [default: all that is kept]",
        ),
    ] = None,
    until: options.Until = None,
    match: options.Match = "*",
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
) -> None:
    """Write a page of a deployment's episodes and incidents.

    It reads them from Kafka, with the readings around each, and changes nothing there.
    """
    from oddwatch.selection import Filter
    from oddwatch.settings import load_settings

    wanted = Filter.from_flags(match, since, until)
    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    from oddwatch.report import page
    from oddwatch.report.from_kafka import gather

    page.check_target(file, [])
    contents = gather(worker, wanted)
    show_status("Writing the report.")
    page.write(file, contents)
    if not contents.keys:
        say("No key is known yet." if match == "*" else f"No key matches {match}.")
    incidents = sum(kinds.total() for kinds in contents.history.kinds.values())
    held = f"{counted(incidents, 'incident')} of {counted(len(contents.keys), 'key')}"
    say(f"The report is in {file}: {held}.")
