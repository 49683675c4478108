"""Apache Kafka's own jars, fetched once with Maven into the user's cache."""

import fcntl
import hashlib
import os
import re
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
    """Of the release in pom.xml, or of the one that ODDWATCH_TEST_KAFKA names, such as 3.9.1."""
    _require("java")
    pom = POM.read_text()
    if release := os.environ.get("ODDWATCH_TEST_KAFKA"):
        pom = re.sub(r"(kafka_2.13</artifactId>\s*<version>)[^<]*", rf"\g<1>{release}", pom)
    version = hashlib.sha256(pom.encode()).hexdigest()[:12]
    cache = platformdirs.user_cache_path("oddwatch-kafka", ensure_exists=True)
    folder = cache / version
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _fetch(pom, folder)
    return str(folder / "*")


def _require(program: str) -> None:
    if not shutil.which(program):
        raise BrokerUnavailable(f"A local Kafka broker needs `{program}`. {INSTALL}")


def _fetch(pom: str, folder: Path) -> None:
    _require("mvn")
    print(f"Fetching Apache Kafka into {folder} (once)", file=sys.stderr)
    # The folder gets its name only when whole, so an interrupted fetch is not taken for done.
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    (pom_file := folder.with_suffix(".xml")).write_text(pom)
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
    maven = subprocess.run(
        ["mvn", "-B", "-q", "-f", pom_file, *goal, f"-DoutputDirectory={partial}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if maven.returncode:
        raise BrokerUnavailable(f"Maven could not fetch Apache Kafka:\n{maven.stdout[-2000:]}")
    partial.rename(folder)
