import threading
from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.consumers.errors import SettingsError
from oddwatch.terminal import print_json, show_status, wants_json


def forecast(
    key: Annotated[str, Argument(metavar="KEY")],
    field: Annotated[
        str | None, Option(metavar="NAME", help="Only this field.  [default: all]")
    ] = None,
    duration: Annotated[
        str, Option("--for", metavar="DURATION", help="How far past the last reading, up to 7d.")
    ] = "1d",
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
    as_json: options.Json = None,
) -> None:
    """Show what a key is expected to read, and when it will reach a limit.

    It reads the present state from Kafka, and changes nothing there.
    """
    from oddwatch.operators.settings import seconds
    from oddwatch.settings import load_settings

    try:
        horizon = seconds(duration)
    except ValueError as error:
        raise SettingsError(f"--for: {error}.") from None
    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    from oddwatch.inspect import outlook
    from oddwatch.inspect.deployment import Deployment

    outlook.check_horizon(horizon)
    deployment = Deployment(worker, threading.Event())
    detector = deployment.restore(deployment.shard_of(key), key.__eq__)
    rows = outlook.forecasts(detector, key, field, horizon)
    show_status("")
    (print_json if wants_json(as_json) else outlook.show)(rows)
