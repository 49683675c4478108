"""Fixtures for tests that need a real broker or public data."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.broker import BrokerUnavailable, Cluster, any_broker


def _enter(stack, make, advice=""):
    """Without a broker a test is skipped, except in CI, where a skip would hide the gap."""
    try:
        return stack.enter_context(make())
    except BrokerUnavailable as error:
        reason = f"{error}{advice}"
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def bootstrap():
    """The address of a broker that all tests share, so each must name its own topics."""
    with ExitStack() as stack:
        yield _enter(stack, any_broker, " Or start Docker, or set KAFKA_BOOTSTRAP_SERVERS.")


@pytest.fixture
def start_cluster():
    """Starts a local `Cluster` with the given options, for a test to break or configure."""
    with ExitStack() as stack:
        yield lambda *args, **options: _enter(stack, lambda: Cluster(*args, **options))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    if not (folder := os.environ.get("ODDWATCH_DATA")):
        pytest.skip("Set ODDWATCH_DATA to the folder of public data sets.")
    return Path(folder)
