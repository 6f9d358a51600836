"""The services to notify. Their URLs hold tokens, so neither they nor Apprise's log are ever shown."""

import hashlib
import logging
import sys
from pathlib import Path
from typing import NamedTuple

from gateway.config.alerts import AlertSettings
from gateway.config.service import NOTIFY_URLS_NAME
from gateway.core.errors import GatewayError
from gateway.service.system.systemd import read_secret

_TRY_IT = f"To see why, run: {Path(sys.executable).with_name('apprise')} -vv --body test URL"


class Notification(NamedTuple):
    """One message to an owner, as plain text."""

    title: str
    body: str
    is_trouble: bool


class Destination:
    """One Apprise URL."""

    def __init__(self, url: str, place: str) -> None:
        import apprise  # an extra, and 40 MB that most daemons never need

        logger = logging.getLogger("apprise")
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        self._apprise = apprise.Apprise()
        if not self._apprise.add(url):
            raise GatewayError("bad_input", f"{place} is not a URL that Apprise can use. {_TRY_IT}")
        self.name = f"{self._apprise[0].service_name} ({place})"
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]

    @property
    def failure(self) -> str:
        return f"{self.name} did not take a notification. {_TRY_IT}"

    def send(self, notification: Notification) -> bool:
        """Blocks until the service answers or Apprise gives up. Return whether it was taken."""
        kind = "warning" if notification.is_trouble else "success"
        try:
            return bool(self._apprise.notify(notification.body, notification.title, kind, body_format="text"))
        except Exception:  # from one of its hundred plugins, and perhaps quoting the URL
            return False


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
