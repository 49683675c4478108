"""Apache Kafka's own jars, fetched once with Maven into the user's cache."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

POM = Path(__file__).with_name("pom.xml")
INSTALL = (
    "Install Java 17 or later and Maven "
    "(Debian: apt-get install default-jre-headless maven; macOS: brew install maven)."
)


class BrokerUnavailable(Exception):
    """This machine lacks what a broker needs. The message says what to install."""


def classpath() -> str:
    _require("java")
    version = hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    cache = platformdirs.user_cache_path("oddwatch-kafka", ensure_exists=True)
    folder = cache / version
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _fetch(folder)
    return str(folder / "*")


def _require(program: str) -> None:
    if not shutil.which(program):
        raise BrokerUnavailable(f"A local Kafka broker needs `{program}`. {INSTALL}")


def _fetch(folder: Path) -> None:
    _require("mvn")
    print(f"Fetching Apache Kafka into {folder} (once)", file=sys.stderr)
    # The folder gets its name only when whole, so an interrupted fetch is not taken for done.
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
    maven = subprocess.run(
        ["mvn", "-B", "-q", "-f", POM, *goal, f"-DoutputDirectory={partial}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if maven.returncode:
        raise BrokerUnavailable(f"Maven could not fetch Apache Kafka:\n{maven.stdout[-2000:]}")
    partial.rename(folder)
