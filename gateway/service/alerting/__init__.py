"""The monitor's place in the daemon: it runs it, stores its alerts and answers for them."""

from gateway.service.alerting.part import Alerting

__all__ = ["Alerting"]
