"""Small recordings, written as files and read as `--file` reads them."""

from datetime import UTC, datetime

from gateway.config import Config
from gateway.local.offline import Offline
from tests.findings.streams import MONDAY


def iso(seconds):
    """Seconds from the Monday on which every recording starts."""
    return datetime.fromtimestamp(MONDAY + seconds, UTC).isoformat()


def opened(path, lines, zone="UTC"):
    path.write_text("\n".join(lines) + "\n")
    return Offline(path, Config(transactions={"timezone": zone}), {})


def table(folder, step, zone="UTC", **columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    lines = [",".join([iso(at * step), *map(str, row)]) for at, row in rows]
    return opened(folder / "table.csv", [",".join(["time", *columns]), *lines], zone)


def spells(folder, end, **sensors):
    """Each sensor is on from each of its starts to that stop, as Home Assistant would export it."""
    lines = ["entity_id,state,last_changed"]
    for name, times in sensors.items():
        changes = [("off", 0), *(pair for on, off in sorted(times) for pair in [("on", on), ("off", off)])]
        lines += [f"binary_sensor.{name},{state},{iso(time)}" for state, time in [*changes, ("off", end)]]
    return opened(folder / "history.csv", lines)
