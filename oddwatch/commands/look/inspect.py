import threading
from typing import Annotated

from typer import Argument, Option

from oddwatch.commands import options
from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.terminal import print_json, say, show_status, wants_json


def inspect(
    key: Annotated[
        str | None, Argument(metavar="[KEY]", help="Without one, the keys are listed.")
    ] = None,
    config: options.Config = None,
    bootstrap_servers: options.BootstrapServers = None,
    app_id: options.AppId = None,
    rank: Annotated[
        bool, Option("--rank", help="List first the keys that behave least like their peers.")
    ] = False,
    match: Annotated[
        str, Option(metavar="PATTERN", help="List or rank only such keys, as in 'pump-*'.")
    ] = "*",
    as_json: options.Json = None,
) -> None:
    """Show what the workers know of a key, or list the keys.

    It reads the present state from Kafka, and changes nothing there.
    """
    if key is not None and (rank or match != "*"):
        raise SettingsError("--rank and --match choose among all keys, so they take no KEY.")
    from oddwatch.settings import load_settings

    worker = load_settings(config, bootstrap_servers=bootstrap_servers, app_id=app_id).worker
    show_status("Loading the detector. The first start compiles it, which takes a while.")
    from oddwatch.inspect import peers, view
    from oddwatch.inspect.deployment import Deployment
    from oddwatch.inspect.inspector import Inspector

    deployment = Deployment(worker, threading.Event())
    if key is None:
        shards = peers.shards(deployment, match)
        rows = peers.ranking(each.detector for each in shards) if rank else peers.listing(shards)
    else:
        with deployment.copy(deployment.shard_of(key), key.__eq__) as copy:
            shard = Inspector(copy.recover(copy.keys()))
        if key not in shard.detector:
            raise Failure(f"No key {key!r} is known. `oddwatch inspect` lists those that are.")
        rows = [shard.inspect(key)]

    show_status("")
    if not rows and rank:
        say(f"Nothing to rank: it takes {peers.MIN_PEERS} keys with the same field, past warm-up.")
    elif not rows:
        say("No key is known yet." if match == "*" else f"No key matches {match}.")
    elif wants_json(as_json):
        print_json(rows)
    elif key is not None:
        view.show_key(rows[0])
    else:
        (view.show_ranking if rank else view.show_listing)(rows)
