"""Which words mean that something is on, and which that it is at rest."""

from collections.abc import Mapping
from types import MappingProxyType

# Home Assistant's classes of two-state sensors, with the owner's words for on and for off.
CLASS_WORDS = {
    **dict.fromkeys(("door", "garage_door", "window", "opening"), ("open", "closed")),
    "lock": ("unlocked", "locked"),
    "motion": ("active", "clear"),
    "occupancy": ("occupied", "clear"),
    "presence": ("home", "away"),
    "moisture": ("wet", "dry"),
    "smoke": ("detecting smoke", "clear"),
    "gas": ("detecting gas", "clear"),
    "carbon_monoxide": ("detecting carbon monoxide", "clear"),
    "tamper": ("tampered with", "clear"),
    "safety": ("unsafe", "safe"),
    "problem": ("faulty", "fine"),
    "cold": ("cold", "normal"),
    "heat": ("hot", "normal"),
    "vibration": ("vibrating", "still"),
    "moving": ("moving", "still"),
    "running": ("running", "stopped"),
    "plug": ("plugged in", "unplugged"),
    "connectivity": ("connected", "disconnected"),
    "battery_charging": ("charging", "not charging"),
    "light": ("light", "dark"),
}
# A two-state sensor of one of these classes means harm while it is on.
ALARM_CLASSES = frozenset({"moisture", "smoke", "gas", "carbon_monoxide", "tamper", "safety", "problem"})

ACTIVE = frozenset(
    {on for on, _ in CLASS_WORDS.values()}
    | {"on", "true", "1", "1.0", "yes", "detected", "motion", "present", "playing", "above_horizon"}
)
RESTING = frozenset(
    {off for _, off in CLASS_WORDS.values()}
    | {"off", "false", "0", "0.0", "no", "none", "ok", "inactive", "idle", "standby", "paused"}
    | {"not_home", "below_horizon"}
)

_NO_WORDS: Mapping[str, str] = MappingProxyType({})


def is_active(label: str, words: Mapping[str, str] = _NO_WORDS) -> bool | None:
    """None if the label says neither. A sensor's `words` come first, since some say "on" while closed."""
    word = words.get(label, label).lower()
    return True if word in ACTIVE else False if word in RESTING else None


def is_resting(label: str, words: Mapping[str, str] = _NO_WORDS) -> bool:
    return is_active(label, words) is False


def words_of(device_class: str | None) -> dict[str, str]:
    """The owner's words for the labels on and off: open and closed for a door."""
    return dict(zip(("on", "off"), CLASS_WORDS.get(device_class or "", ()), strict=False))
