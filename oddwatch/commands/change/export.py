from pathlib import Path
from typing import Annotated

from typer import Argument

from oddwatch.commands import options
from oddwatch.terminal import show_status


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="The models file to write.")],
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
) -> None:
    """Write a deployment's models to a file.

    It changes nothing in Kafka, and the workers may be running.
    """
    from oddwatch.settings import load_settings

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    from oddwatch.steering.exports import export_models

    export_models(worker, file)
