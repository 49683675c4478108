"""Fixtures for tests that need a real broker or public data."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.broker import BrokerUnavailable, Cluster, any_broker
from tests.broker.jars import classpath
from tests.broker.secured import secured_cluster

# A busy machine must not fail a property test.
settings.register_profile(
    "untimed", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("untimed")


@contextmanager
def _needing_a_broker(advice=""):
    """Without a broker a test is skipped, except in CI, where a skip would hide the gap."""
    try:
        yield
    except BrokerUnavailable as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"{error}{advice}")


@pytest.fixture(scope="session")
def bootstrap():
    """The address of a broker that all tests share, so each must name its own topics."""
    advice = " Or start Docker, or set KAFKA_BOOTSTRAP_SERVERS."
    with _needing_a_broker(advice), any_broker() as address:
        yield address


@pytest.fixture
def start_cluster():
    """Starts a local `Cluster` with the given options, for a test to break or configure."""
    with _needing_a_broker():
        classpath()
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Cluster(*args, **options))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    if not (folder := os.environ.get("ODDWATCH_DATA")):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("Set ODDWATCH_DATA to the folder of public data sets.")
    return Path(folder)


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    """A local broker with TLS, SASL and ACLs. Its `certificates` is the folder of PEM files."""
    folder = tmp_path_factory.mktemp("certificates")
    with _needing_a_broker():
        cluster = secured_cluster(folder)
    with cluster:
        cluster.certificates = folder
        yield cluster


@pytest.fixture(scope="session")
def tool():
    """Finds a program that .ci/run installs. Without it a test is skipped, except in CI."""

    def find(name):
        if path := shutil.which(name):
            return path
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"Install {name}.")

    return find
