"""The old name of the intake."""

from gateway.service.storage.intake import Intake as Stream

__all__ = ["Stream"]
