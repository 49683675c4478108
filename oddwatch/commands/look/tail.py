import sys
from typing import Annotated

from typer import Option

from oddwatch.commands import options
from oddwatch.signals import stop_on_signals
from oddwatch.terminal import describe, print_json, wants_json


def tail(
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
    episodes: Annotated[
        bool, Option("--episodes", help="Show episodes in place of incidents.")
    ] = False,
    match: options.Match = "*",
    kind: Annotated[
        list[str] | None, Option("--kind", metavar="KIND", help="Only this kind. Repeat for more.")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    new: Annotated[bool, Option("--new", help="Skip the events so far.")] = False,
    follow: Annotated[
        bool | None,
        Option(help="Wait for more events, or stop at the last.  [default: wait, unless --until]"),
    ] = None,
    as_json: options.Json = None,
) -> None:
    """Show the incidents so far, and follow new ones."""
    stop = stop_on_signals()
    from oddwatch.selection import Filter
    from oddwatch.settings import load_settings
    from oddwatch.tail import read_events, show_events

    wanted = Filter.from_flags(match, since, until, kind or ())
    follow = until is None if follow is None else follow
    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    role = "episodes" if episodes else "anomalies"
    for events in read_events(worker, stop, wanted, role=role, history=not new, follow=follow):
        if wants_json(as_json):
            print_json(events)
        elif sys.stdout.isatty():
            show_events(events)
        else:
            print(*map(describe, events), sep="\n", flush=True)
