from typing import Annotated, Literal

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.consumers.errors import SettingsError


def feedback(
    identity: Annotated[str, Argument(metavar="ID", help="Of an incident or an episode.")],
    is_false: Annotated[
        bool, Option("--false", help="It was harmless: do not report the like again.")
    ] = False,
    is_real: Annotated[
        bool, Option("--real", help="It was a fault: never accept the like as normal.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back what was said of it.")] = False,
    key: Annotated[
        str | None,
        Option(
            "--key", metavar="KEY", help="With --undo, once the topic has dropped the incident."
        ),
    ] = None,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
) -> None:
    """Say whether an incident was a real fault.

    `oddwatch inspect KEY` lists what a key has been taught.
    """
    if is_false + is_real + undo != 1:
        raise SettingsError("Give one of --false, --real and --undo.")
    if key is not None and not undo:
        raise SettingsError("--key goes with --undo only.")
    from oddwatch.settings import load_settings
    from oddwatch.steering.feedback import give_feedback

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    verdict: Literal["false", "real"] | None = None if undo else "real" if is_real else "false"
    give_feedback(worker, identity, verdict, key)
