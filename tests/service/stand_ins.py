"""Stand-ins for the daemon and the monitor, for testing one part alone."""

from datetime import UTC

from gateway.core.calendar import Calendar
from gateway.findings.verdict import SensorStatus, Situation
from gateway.history.history import NO_HISTORY
from gateway.queries.digest import digest

NOON = 1_772_452_800.0  # on a Monday, in UTC


class FakeHost:
    """Its `disk` holds what `parts` had changed at the last commit, and can be given to the next host."""

    def __init__(self, config, window=None, disk=None, time=NOON):
        self.config, self.window, self.calendar = config, window, Calendar(UTC)
        self.disk = dict(disk or {})
        self.parts = []
        self.time = time

    def now(self):
        return self.time

    def stored(self, prefix):
        return {key.removeprefix(prefix): value for key, value in self.disk.items() if key.startswith(prefix)}

    def commit_soon(self):
        for part in self.parts:
            self.disk |= {part.prefix + key: value for key, value in part.changed_state().items()}
        self.disk = {key: value for key, value in self.disk.items() if value is not None}

    async def commit(self):
        self.commit_soon()

    async def kernels_loaded(self):
        pass


class FakeMonitor:
    def __init__(self, *alerts):
        self.looks = 0
        self._alerts = {each["id"]: each for each in alerts}

    def situation(self, at=NOON):
        self.looks += 1
        return Situation(
            at, list(self._alerts.values()), {"fridge.door": sensor("the fridge door", device="fridge")}
        )

    def digest(self, since, until):
        return digest(self.situation(until), Calendar(UTC), since, until, NO_HISTORY)

    def report(self, *alerts):
        self._alerts |= {each["id"]: each for each in alerts}


def sensor(title, monitoring="on", *, role="state", device=""):
    return SensorStatus(title, device, role, monitoring, f"It is {monitoring}.")


def alert(number, sentence, **fields):
    times = {"since": NOON + number, "raised": NOON + number, "cleared": None}
    usual = {"kind": "too_long", "priority": "normal", "sensors": ["fridge.door"]}
    return {"id": str(number), "sentence": sentence, **usual, **times, **fields}
