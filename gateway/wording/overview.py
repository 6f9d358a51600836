"""The `status` and `sensors` replies in words, for the command, the dashboard and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from gateway.api.alerts import Overall
from gateway.api.mining import Block
from gateway.api.status import HomeAssistantStatus, MqttStatus, SensorRow, Status
from gateway.core.durations import format_duration
from gateway.core.text import listed
from gateway.wording.sentences import counted, local_time, percent, span


def window_fill(status: Status) -> float:
    """The share of its blocks that the window has. A recording with no bound is full."""
    tree = status["tree"]
    return float(tree["sealed_blocks"] / tree["blocks"]) if tree["blocks"] else 1.0


def recent_stretch(blocks: Sequence[Block]) -> tuple[int | str, str]:
    """What to compare with all before it: a `last` and its name. A whole day cancels the daily rhythm."""
    times = block_times(blocks)
    if times and times[-1] - times[0] >= 3 * 86_400:
        return "1d", "the last day"
    quarter = max(1, len(blocks) // 4)
    return quarter, f"the last {quarter:,} blocks" if quarter > 1 else "the last block"


def block_times(blocks: Sequence[Block]) -> list[float]:
    return [moment for block in blocks for moment in (block["start"], block["end"]) if moment]


def verdict_line(overall: Overall) -> str:
    """The sentence of a verdict that is `well` says so itself."""
    state, sentence = overall["state"], overall["sentence"]
    return sentence if state == "well" else f"{state.capitalize()}. {sentence}"


def zone_of(status: Status) -> tzinfo | None:
    """The zone in which the gateway tells the time. None is the machine's."""
    name = status.get("timezone")
    return ZoneInfo(name) if name else None


def overview(status: Status) -> dict[str, str]:
    """A line for each heading. A recording has fewer."""
    tree, messages = status["tree"], status["messages"]
    lines = {}
    if alerts := status.get("alerts"):
        lines["Verdict"] = verdict_line(alerts["overall"])
    if "uptime" in status:
        lines["Daemon"] = f"version {status['version']}, up {format_duration(status['uptime'])}"
    if "mqtt" in status and status["mqtt"].get("expected", True):
        lines["Broker"] = _broker(status["mqtt"])
    if "home_assistant" in status:
        lines["Home"] = _home_assistant(status["home_assistant"])
    lines["Messages"] = ", ".join(f"{number:,} {outcome}" for outcome, number in messages.items())
    lines["Sensors"] = f"{status['sensors']:,}, in {status['mode']} mode"
    lines["Window"] = span(status["window"])
    lines["Blocks"] = _blocks(status)
    lines["Baseline"] = counted(tree["baseline_transactions"], "transaction")
    lines["Tree"] = ", ".join(
        [counted(tree["items"], "item"), counted(tree["nodes"], "node"), _size(tree["bytes"])]
    )
    if history := status.get("history"):
        since = f" since {local_time(history['start'], zone_of(status))}" if history["start"] else ""
        lines["History"] = (
            f"{counted(history['sensors'], 'sensor')}{since}, kept for {format_duration(history['keep'])}"
        )
    if "storage" in status:
        stored = f"{_size(status['storage']['bytes'])}, durable up to transaction {status['durable']:,}"
        lines["Disk"] = status["storage"]["error"] or stored
    if queries := status.get("queries"):
        waiting = "" if queries["ready"] else "; they wait while the kernels compile"
        lines["Queries"] = f"{queries['running']:,} running, {queries['answered']:,} answered{waiting}"
    if alerts:
        lines["Alerts"] = f"{alerts['open']:,} open"
    return lines


def health_summary(sensors: Sequence[SensorRow]) -> str:
    unwell = Counter(sensor["health"] for sensor in sensors if sensor["health"] != "ok")
    detail = listed([f"{number:,} {health}" for health, number in unwell.most_common()]) or "all reporting"
    return f"{counted(len(sensors), 'sensor')}: {detail}" if sensors else "No sensors"


def watch_line(watch: Mapping[str, Any]) -> str:
    method = "LSWIM" if watch["method"] == "lswim" else "mining the window"
    state = f"{counted(watch['itemsets'], 'itemset')} at {percent(watch['min_support'])}, by {method}"
    behind = f", {counted(watch['behind'], 'block')} behind" if watch["behind"] else ""
    note = f". {watch['note']}" if watch["note"] else ""
    return f"{watch['name'] or watch['id']}: {watch['error'] or state + behind + note}"


def _broker(mqtt: MqttStatus) -> str:
    if mqtt["connected"]:
        return f"connected to {mqtt['broker']}, subscribed to {', '.join(mqtt['subscriptions'])}"
    return f"not connected to {mqtt['broker']}" + (f": {mqtt['error']}" if mqtt["error"] else "")


def _home_assistant(home: HomeAssistantStatus) -> str:
    if not home["connected"]:
        return home["error"] or f"connecting to Home Assistant at {home['url']}"
    entities = f"{home['entities']:,} {'entity' if home['entities'] == 1 else 'entities'}"
    importing = "; taking in its history" if home["importing"] else ""
    return f"connected to Home Assistant {home['version']} at {home['url']}, with {entities}{importing}"


def _blocks(status: Status) -> str:
    tree = status["tree"]
    length = tree["block_duration"]
    each = format_duration(length) if length else counted(tree["block_size"], "transaction")
    bound = f" of {tree['blocks']:,} ({percent(window_fill(status))})" if tree["blocks"] else ""
    return f"{tree['sealed_blocks']:,}{bound} sealed, {each} each; {tree['filling']:,} in the next"


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
