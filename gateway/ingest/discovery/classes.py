"""What Home Assistant's device classes say of a sensor."""

from gateway.sensors.origin import Nature

# The words for on and for off.
BINARY_WORDS = {
    **dict.fromkeys(("door", "garage_door", "opening", "window"), ("open", "closed")),
    **dict.fromkeys(
        ("carbon_monoxide", "gas", "motion", "occupancy", "smoke", "sound", "tamper", "vibration"),
        ("detected", "clear"),
    ),
    "battery": ("low", "normal"),
    "battery_charging": ("charging", "not charging"),
    "cold": ("cold", "normal"),
    "connectivity": ("connected", "disconnected"),
    "heat": ("hot", "normal"),
    "light": ("light", "dark"),
    "lock": ("unlocked", "locked"),
    "moisture": ("wet", "dry"),
    "moving": ("moving", "still"),
    "plug": ("plugged in", "unplugged"),
    "presence": ("home", "away"),
    "problem": ("faulty", "fine"),
    "running": ("running", "stopped"),
    "safety": ("unsafe", "safe"),
}
COUNTING_STATE_CLASSES = ("total", "total_increasing")
_COUNTING = ("energy", "reactive_energy")
_ABOUT_THE_DEVICE = ("timestamp", "date", "uptime", "signal_strength", "firmware", "update")
# Devices file these under diagnostics, though they tell of the world around the device.
_MEASURED = ("current", "power", "frequency", "tamper")


def nature_of(device_class: str | None, unit: str | None, *, diagnostic: bool) -> Nature | None:
    """The nature of a value that can only be read."""
    if device_class == "battery":
        return "battery" if diagnostic else None  # a house's battery is a reading, as its name will tell
    if device_class in _COUNTING:
        return "counter"
    # A supply is measured in volts, and a button cell in millivolts.
    measured = device_class in _MEASURED or (device_class == "voltage" and unit == "V")
    return "setting" if device_class in _ABOUT_THE_DEVICE or (diagnostic and not measured) else "reading"
