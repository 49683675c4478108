"""Commands run against a test's deployment, in this process, which has the detector loaded."""

import threading

from typer.testing import CliRunner

from oddwatch.cli import app
from oddwatch.inspect.deployment import Deployment as Stored


def command(site, *arguments, patience_seconds=120):
    """All that it printed. A failure is raised."""
    settings = site.settings
    where = ["--bootstrap-servers", settings.bootstrap_servers, "--app-id", settings.app_id]
    patience = {"ODDWATCH_CONNECT_SECONDS": str(patience_seconds)}
    words = [*map(str, arguments), *where]
    done = CliRunner().invoke(app, words, env=patience, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def learned(site):
    """How many readings each key's first field has had."""
    stored = Stored(site.settings, threading.Event())
    shards = [stored.restore(number, lambda _: True) for number in range(stored.shards)]
    known = [shard.inspect(key) for shard in shards for key in shard.keys()]  # noqa: SIM118
    return {each["key"]: each["series"][0]["readings"] for each in known}
