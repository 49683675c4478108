from typing import Annotated

from typer import Argument

from oddwatch.commands import options


def init(
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Take the samples from files, and leave Kafka alone."),
    ] = None,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    input: options.Input = None,
    app_id: options.AppId = None,
    key: options.Key = None,
    time: options.Time = None,
    fields: options.Fields = None,
    ignore: options.Ignore = None,
) -> None:
    """Sample the input, and print a settings file that reads it rightly."""
    flags = dict(locals())
    from oddwatch.files.source import find_sources
    from oddwatch.preflight.proposal import settings_file
    from oddwatch.settings import load_settings

    del flags["files"]
    print(settings_file(load_settings(**flags), find_sources(files or [])))
