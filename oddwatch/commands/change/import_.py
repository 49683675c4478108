from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.terminal import show_status


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="From `export` or `replay --save`.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the models of keys that are already known.")
    ] = False,
    shards: Annotated[
        int | None, Option(metavar="N", help="For a deployment that is new.  [default: 12]")
    ] = None,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    input: options.Input = None,
    app_id: options.AppId = None,
) -> None:
    """Give a deployment the models in a file.

    For a new deployment, run it before the first worker starts. It can be run again.
    """
    from oddwatch.settings import load_settings

    settings = load_settings(
        config, bootstrap_servers=bootstrap_servers, input=input, app_id=app_id, shards=shards
    )
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    from oddwatch.steering.imports import import_models

    import_models(settings.worker, file, overwrite=overwrite)
