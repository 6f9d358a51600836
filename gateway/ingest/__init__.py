"""Messages in, transactions out. No network and no clock: time is passed in."""

from gateway.ingest.payloads import MAX_PAYLOAD
from gateway.ingest.pipeline import Pipeline

__all__ = ["MAX_PAYLOAD", "Pipeline"]
