"""A fault of the client that a broker cannot be made to cause at will."""

import threading
from unittest.mock import Mock

import pytest

from oddwatch.consumers.kafka import clients, transactions
from oddwatch.consumers.settings import WorkerSettings


def test_a_producer_that_hangs_is_replaced(monkeypatch):
    release = threading.Event()
    hung, fresh = (Mock(**{"flush.return_value": 0}) for _ in range(2))
    hung.send_offsets_to_transaction.side_effect = lambda *_: release.wait()
    monkeypatch.setattr(clients, "producer", Mock(side_effect=[hung, fresh]))
    writer = transactions.Transactions(WorkerSettings(), "id", 100_000, threading.Event())
    with monkeypatch.context() as hurried, pytest.raises(transactions.InDoubt):
        hurried.setattr(transactions, "TRANSACTION_SECONDS", 0.05)
        writer.commit([], [], object)
    release.set()
    writer.commit([], [], object)
    assert (hung.commit_transaction.call_count, fresh.commit_transaction.call_count) == (0, 1)
