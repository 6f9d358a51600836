"""The services to notify. Their URLs hold tokens, so neither they nor Apprise's log are ever shown."""

import hashlib
import logging
import sys
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gateway.config.alerts import AlertSettings
from gateway.config.service import NOTIFY_URLS_NAME
from gateway.core.errors import GatewayError
from gateway.service.system.credentials import read_secret

# Seconds to wait for a connection and for an answer, unless the URL gives its own `cto` and `rto`.
# Apprise waits 4 s, and then reports as failed what a slow service has in fact taken.
CONNECT_TIMEOUT, READ_TIMEOUT = 10.0, 30.0

_TRY_IT = f"To see why, run: {Path(sys.executable).with_name('apprise')} -vv --body test URL"
# Each service's own highest level, by Apprise's name for the service. The others go by the type "failure".
_URGENT_LEVELS = {
    "Bark": "level=critical",
    "Gotify": "priority=emergency",
    "Join": "priority=emergency",
    "LaMetric": "priority=critical",
    "ntfy": "priority=max",
    "Opsgenie": "priority=emergency",
    "Pager Duty": "severity=critical",
    "Prowl": "priority=emergency",
    "Pushover": "priority=emergency",
    "Pushsafer": "priority=emergency",
}

# With "unanswered", the service had the whole message and then said nothing, so it has most likely arrived.
Outcome = Literal["taken", "unanswered", "refused"]


class Notification(NamedTuple):
    """One message to an owner, as plain text."""

    title: str
    body: str
    type: Literal["info", "success", "warning", "failure"] = "info"  # Apprise's; "failure" is sent as urgent


class Destination:
    """One Apprise URL."""

    def __init__(self, url: str, place: str) -> None:
        self._usual = _service_at(url, place)
        service = str(self._usual[0].service_name)
        level = _URGENT_LEVELS.get(service)
        self._urgent = (
            _service_at(f"{url}{'&' if '?' in url else '?'}{level}", place) if level else self._usual
        )
        self.name = f"{service} ({place})"
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]

    def complaint(self, outcome: Outcome) -> str:
        if outcome == "unanswered":
            return f"{self.name} did not answer in time, so a notification may not have arrived. {_TRY_IT}"
        return f"{self.name} did not take a notification. {_TRY_IT}"

    def send(self, notification: Notification) -> Outcome:
        """Blocks until the service answers or Apprise gives up."""
        service = self._urgent if notification.type == "failure" else self._usual
        began = time.monotonic()
        try:
            if service.notify(notification.body, notification.title, notification.type, body_format="text"):
                return "taken"
        except Exception:  # from one of its hundred plugins, and perhaps quoting the URL
            return "refused"
        # Apprise gives no reason, but only the wait for an answer lasts this long.
        return "unanswered" if time.monotonic() - began >= service[0].socket_read_timeout else "refused"


def _service_at(url: str, place: str) -> Any:
    import apprise  # an extra, and 40 MB that most daemons never need

    logger = logging.getLogger("apprise")
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    service = apprise.Apprise()
    if not service.add(url):
        raise GatewayError("bad_input", f"{place} is not a URL that Apprise can use. {_TRY_IT}")
    plugin = service[0]
    if "rto=" not in url:
        plugin.socket_read_timeout = max(plugin.socket_read_timeout, READ_TIMEOUT)
    if "cto=" not in url:
        plugin.socket_connect_timeout = min(CONNECT_TIMEOUT, plugin.socket_read_timeout / 2)
    return service


def destinations(settings: AlertSettings) -> list[Destination]:
    """Raises GatewayError for a URL that cannot work. One that is given twice is used once."""
    places = {
        url.get_secret_value().strip(): f"alerts.notify[{number}]"
        for number, url in enumerate(settings.notify, 1)
    }
    lines = read_secret(settings.notify_file, NOTIFY_URLS_NAME, "the notification URLs in").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            places.setdefault(line, f"line {number} of {settings.notify_file or NOTIFY_URLS_NAME}")
    try:
        return [Destination(url, place) for url, place in places.items()]
    except ModuleNotFoundError:
        advice = 'In a checkout of dss-gateway, run: pip install ".[notify]"'
        raise GatewayError(
            "bad_input", f"Notifications need Apprise, from the `notify` extra. {advice}"
        ) from None
