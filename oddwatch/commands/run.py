import logging
from typing import Annotated

from typer import Exit, Option

from oddwatch.commands import options
from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.signals import stop_on_signals


def run(
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    input: options.Input = None,
    app_id: options.AppId = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Serves metrics and health.  [default: 127.0.0.1:9464]"),
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Worker processes.  [default: 1]")
    ] = None,
    log_format: Annotated[
        str | None, Option(metavar="text|json", help="The form of the log.  [default: text]")
    ] = None,
    key: options.Key = None,
    time: options.Time = None,
    fields: options.Fields = None,
    ignore: options.Ignore = None,
) -> None:
    """Watch topics of readings, and report incidents.

    A first start learns from the topics' history. Repeat --input for several topics.
    Detection settings are reread when their file changes, and on SIGHUP.
    """
    flags = dict(locals())
    stop = stop_on_signals()
    from oddwatch.settings import load_settings, settings_file
    from oddwatch.steering.reload import Reloader

    reloader = Reloader(settings_file(config), lambda: load_settings(**flags), stop)
    settings = reloader.started_with
    from oddwatch.consumers.monitoring.logs import start_logging
    from oddwatch.consumers.worker import run_worker

    start_logging(settings.worker)
    try:
        run_worker(settings.worker, settings.reading, settings.detection, stop, reloader.follow)
    except (SettingsError, Failure) as error:
        if settings.worker.log_format == "text":
            raise
        logging.error("%s", error)
        raise Exit(error.exit_status) from None
