"""What Home Assistant's device classes say of a sensor."""

import re

from gateway.core.readings import Nature

COUNTING_STATE_CLASSES = ("total", "total_increasing")
# Of all the fields that can be set, these are worked every day.
CONTROLS = re.compile(
    r"(state|brightness|color_temp|position|tilt|system_mode|running_state|preset|fan_(mode|speed)|alarm"
    r"|(occupied|current)_(heating|cooling)_setpoint|target_temperature|pi_heating_demand|local_temperature)"
)
_COUNTING = ("energy", "reactive_energy")
_ABOUT_THE_DEVICE = ("timestamp", "date", "uptime", "signal_strength", "firmware", "update")
# Devices file these under diagnostics, though they tell of the world around the device.
_MEASURED = ("current", "power", "power_factor", "frequency", "tamper")


def nature_of(device_class: str | None, unit: str | None, *, diagnostic: bool) -> Nature | None:
    """The nature of a value that can only be read."""
    if device_class == "battery":
        return "battery" if diagnostic else None  # a house's battery is a reading, as its name will tell
    if device_class in _COUNTING:
        return "counter"
    # A supply is measured in volts, and a button cell in millivolts.
    measured = device_class in _MEASURED or (device_class == "voltage" and unit == "V")
    return "setting" if device_class in _ABOUT_THE_DEVICE or (diagnostic and not measured) else "reading"
