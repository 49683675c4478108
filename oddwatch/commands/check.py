from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options


def check(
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
    show: Annotated[
        int, Option(min=0, max=1000, metavar="N", help="Records to show of each topic or file.")
    ] = 3,
) -> None:
    """Check settings, connection, rights and topics, and show how records would be read.

    It changes nothing, so it is safe beside running workers.
    """
    flags = dict(locals())
    from oddwatch.preflight.diagnosis import check_all
    from oddwatch.settings import gather

    del flags["files"], flags["show"]
    check_all(gather(**flags), files or [], show)
