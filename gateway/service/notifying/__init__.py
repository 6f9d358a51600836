"""Alerts on a phone or by e-mail, through Apprise."""

from gateway.service.notifying.notifier import Notifier

__all__ = ["Notifier"]
