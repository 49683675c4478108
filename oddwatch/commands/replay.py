from pathlib import Path
from typing import Annotated

from typer import Option

from oddwatch.commands import options


def replay(
    files: options.Files,
    config: options.Config = None,
    scores: Annotated[
        Path | None, Option(metavar="DIR", help="Write each row's score, one CSV for each file.")
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Write a page of the series, incidents and models."),
    ] = None,
    episodes: Annotated[
        bool, Option("--episodes", help="Print episodes in place of incidents.")
    ] = False,
    load: Annotated[
        Path | None, Option(metavar="FILE", help="Start from the models in this file.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Write the models to this file at the end.")
    ] = None,
    key: options.Key = None,
    time: options.Time = None,
    fields: options.Fields = None,
    ignore: options.Ignore = None,
) -> None:
    """Find the incidents in files, with no broker.

    Events go to standard output as JSON lines, and the summary to standard error.
    """
    from oddwatch.files.source import find_sources
    from oddwatch.settings import load_settings

    settings = load_settings(config, key=key, time=time, fields=fields, ignore=ignore)
    sources = find_sources(files)
    from oddwatch.files.detection import replay_files

    replay_files(sources, settings, scores, report, episodes=episodes, load=load, save=save)
