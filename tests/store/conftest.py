import pytest


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    """So that a few hundred transactions make many segments."""
    monkeypatch.setattr("gateway.store.store.SEGMENT_CODES", 400)
    monkeypatch.setattr("gateway.store.tail.SEGMENT_CODES", 400)
