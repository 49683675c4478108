from pathlib import Path
from typing import Annotated

from typer import Option

from oddwatch.commands import options
from oddwatch.consumers.errors import SettingsError
from oddwatch.signals import stop_on_signals


def notify(
    alertmanager: Annotated[
        list[str] | None, Option(metavar="URL", help="Raise and resolve alerts here.")
    ] = None,
    webhook: Annotated[
        list[str] | None, Option(metavar="URL", help="Post each event here, as JSON.")
    ] = None,
    apprise: Annotated[
        list[str] | None, Option(metavar="URL", help="Slack, PagerDuty, Teams, mail and more.")
    ] = None,
    severity: Annotated[
        str | None, Option(metavar="LEVEL", help="info, warning or critical.  [default: warning]")
    ] = None,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Serves metrics and health.  [default: 127.0.0.1:9465]"),
    ] = None,
) -> None:
    """Deliver episodes at or above a severity, and their ends.

    Repeat an option for several receivers. Others can see a command line, so give a URL that holds
    a secret in a variable, such as ODDWATCH_APPRISE, or in a file named by ODDWATCH_APPRISE_FILE.
    """
    flags = dict(locals())
    stop = stop_on_signals()
    from oddwatch.consumers.monitoring.logs import start_logging
    from oddwatch.consumers.notify.receivers import make_receivers
    from oddwatch.consumers.notify.service import run_notify
    from oddwatch.consumers.notify.settings import DEFAULT_HTTP, KINDS
    from oddwatch.settings import Given, gather, read_text, settle

    flags |= {kind: " ".join(flags[kind] or ()) or None for kind in KINDS}
    given = gather(**flags)
    # A settings file is shared with the workers, and its address is theirs.
    ours = [each for each in given if each.name != "http" or each.where.lower().endswith("http")]
    settings = settle([Given("http", DEFAULT_HTTP, "the default"), *ours])
    urls = {kind: getattr(settings.notify, kind).split() for kind in KINDS}
    for kind in KINDS:
        if file := getattr(settings.notify, f"{kind}_file"):
            # The path is not shown, in case the secret itself was put there.
            urls[kind] += read_text(Path(file), f"The file named by {kind}_file").split()
    if not any(urls.values()):
        raise SettingsError("Name a receiver, with --alertmanager, --webhook or --apprise.")
    receivers = make_receivers(urls, settings.worker.app_id)
    start_logging(settings.worker)
    run_notify(settings.worker, receivers, settings.notify.severity, stop)
