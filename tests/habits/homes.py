"""Small simulated homes, written as Home Assistant's history export and read as a user's file is."""

import csv
from datetime import UTC, datetime
from itertools import count

from gateway.config import Config
from gateway.core.calendar import DAY, HOUR
from gateway.local.offline import Offline

MONDAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
_numbers = count()


class Home:
    def __init__(self, days=28, start=MONDAY):
        self.start, self.days, self.rows = start, days, []
        self._known = set()

    def set(self, entity, state, time):
        self.rows.append((entity, round(time, 3), state))

    def pulse(self, entity, time, length=5, states=("off", "on")):
        if entity not in self._known:
            self._known.add(entity)
            self.set(entity, states[0], self.start)
        self.set(entity, states[1], time)
        self.set(entity, states[0], time + length)

    def moments(self, chance, a_day=4):
        """Random times, at least an hour apart."""
        hours = [(day, hour) for day in range(self.days) for hour in chance.sample(range(1, 23, 2), a_day)]
        return sorted(self.start + day * DAY + hour * HOUR + chance.randrange(HOUR) for day, hour in hours)

    def sun(self):
        for day in range(self.days):
            rise = self.start + day * DAY + 7 * HOUR + 20 * day
            self.pulse("sun.sun", rise, 12 * HOUR, ("below_horizon", "above_horizon"))

    def write(self, folder):
        path = folder / f"home{next(_numbers)}.csv"
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["entity_id", "state", "last_changed"])
            for entity, time, state in sorted(self.rows):
                stamp = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
                writer.writerow([entity, state, stamp.replace("+00:00", "Z")])
        return path

    def open(self, folder, zone="UTC"):
        return Offline(self.write(folder), Config(transactions={"timezone": zone, "every": "10m"}), {})
