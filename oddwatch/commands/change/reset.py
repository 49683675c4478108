from typing import Annotated

from typer import Argument

from oddwatch.commands import options
from oddwatch.terminal import say


def reset(
    key: Annotated[str, Argument(metavar="KEY", help="As in events and `oddwatch inspect`.")],
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
) -> None:
    """Forget a key's model, as after replacing a sensor.

    Its open incidents are closed, and it warms up again from its next reading.
    """
    from oddwatch.consumers.kafka.resets import reset_key
    from oddwatch.settings import load_settings

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    if reset_key(worker, key):
        say(f"Forgot {key!r}. It warms up again from its next reading.")
    else:
        say(f"The reset of {key!r} is stored, but no worker has come to it yet. One will.")
