"""Messages in, transactions out. No network and no clock: time is passed in."""

from gateway.ingest.pipeline import Pipeline

__all__ = ["Pipeline"]
