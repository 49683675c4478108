import time
from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.consumers.errors import SettingsError


def mute(
    pattern: Annotated[
        str | None,
        Argument(
            metavar="[PATTERN]", help="Keys, as in 'line-3-*'. Without one, mutes are listed."
        ),
    ] = None,
    duration: Annotated[
        str | None, Option("--for", metavar="DURATION", help="Such as 30m, 2h or 7d.")
    ] = None,
    field: Annotated[str, Option(metavar="PATTERN", help="Mute only such fields.")] = "*",
    why: Annotated[str, Option(metavar="TEXT", help="A note for whoever sees the mute.")] = "",
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
    as_json: options.Json = None,
) -> None:
    """Mute keys from now on, or list the mutes.

    What arrives meanwhile is neither judged nor learned. Muting a pattern again sets a new end.
    """
    from oddwatch.operators.settings import seconds
    from oddwatch.settings import load_settings
    from oddwatch.steering import mutes

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    if pattern is None:
        if duration or why or field != "*":
            raise SettingsError("Say which keys to mute, as in: oddwatch mute 'line-3-*' --for 2h")
        mutes.show(worker, as_json)
        return
    if duration is None:
        raise SettingsError("Say how long to mute them, as in --for 2h.")
    if duration.strip()[-1:].isdigit():  # it would be taken for seconds
        raise SettingsError(f"--for needs a unit, as in {duration}m or {duration}h.")
    try:
        until = time.time() + seconds(duration)
    except ValueError as error:
        raise SettingsError(f"--for: {error}.") from None
    mutes.begin(worker, pattern, field, until, why)
