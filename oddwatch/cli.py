"""The command line: which commands there are, and how each one ends."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.terminal import say

# Each is a module of oddwatch.commands, with a function of the same name.
COMMANDS = (
    "demo",
    "run",
    "replay",
    "produce",
    "look.tail",
    "notify",
    "look.report",
    "look.inspect",
    "look.forecast",
    "change.mute",
    "change.unmute",
    "change.feedback",
    "change.reset",
    "change.export",
    "change.import_",
    "check",
    "init",
    "simulate",
)

app = typer.Typer(
    help="Anomaly detection for sensor readings on Kafka.",
    no_args_is_help=True,
    add_completion=False,
    # Plain help is quicker, and a plain traceback shows no variables, which may hold secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in COMMANDS:
    _name = _module.rpartition(".")[2]
    app.command(_name.rstrip("_"))(getattr(import_module(f"oddwatch.commands.{_module}"), _name))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print("oddwatch", version("oddwatch"))
        except PackageNotFoundError:
            print("oddwatch (not installed)")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # We do no linear algebra, and its idle threads would spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        app(prog_name="oddwatch")
    except (SettingsError, Failure, OSError) as error:
        say(f"oddwatch: {error}")
        sys.exit(1 if isinstance(error, OSError) else error.exit_status)
