from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options


def unmute(
    pattern: Annotated[
        str, Argument(metavar="PATTERN", help="As `oddwatch mute` lists it. '*' ends all.")
    ],
    field: Annotated[
        str, Option(metavar="PATTERN", help="End only the mutes of such fields.")
    ] = "*",
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
) -> None:
    """End mutes that `oddwatch mute` began."""
    from oddwatch.settings import load_settings
    from oddwatch.steering import mutes

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    mutes.end(worker, pattern, field)
