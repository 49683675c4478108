"""Arguments that several commands take. Each option is named after its setting."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="CSV, JSON Lines or Parquet; - is standard input."),
]
Config = Annotated[
    Path | None, Option("--config", "-c", metavar="FILE", help="A TOML file of settings.")
]
BootstrapServers = Annotated[
    str | None, Option(metavar="HOSTS", help="Kafka brokers.  [default: localhost:9092]")
]
Input = Annotated[
    list[str] | None, Option(metavar="TOPIC", help="The topic of readings.  [default: readings]")
]
AppId = Annotated[
    str | None, Option(metavar="NAME", help="Names the topics and groups.  [default: oddwatch]")
]
Key = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="The field that names the sensor. Repeat for several parts."),
]
Time = Annotated[str | None, Option(metavar="NAME", help="The field that holds the time.")]
Fields = Annotated[
    list[str] | None, Option(metavar="NAME", help="Watch only this field. Repeat for more.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="NAME", help="Do not watch this field. Repeat for more.")
]
Seconds = Annotated[
    float | None, Option(min=0, metavar="N", help="Stop after this long.  [default: at Ctrl-C]")
]
Json = Annotated[
    bool | None,
    Option("--json/--text", help="JSON lines, or text.  [default: text on a terminal]"),
]
Match = Annotated[str, Option(metavar="PATTERN", help="Only such keys, as in 'pump-*'.")]
Since = Annotated[
    str | None, Option(metavar="TIME", help="From this time, as in 2026-01-31T22:00, or 7d ago.")
]
Until = Annotated[str | None, Option(metavar="TIME", help="Before this time.")]
