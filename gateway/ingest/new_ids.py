"""Many radio sensors draw a new id when their battery is changed."""

from gateway.sensors.policy import SensorPolicy


def note_new_id(policy: SensorPolicy, device: str) -> None:
    """Point out a new device that differs from a known one only in its id. It could also be a neighbour's."""
    kind = device.rpartition("/")[0]
    known = (sensor.origin.device for sensor in policy.registry.sensors.values())
    alike = [each for each in known if each.rpartition("/")[0] == kind]
    if kind and alike and device not in alike:
        advice = f'it may be {alike[-1]} after a change of battery; if so, give it the alias "{alike[-1]}.*"'
        policy.site.problems.note(device, "skipped", f"a new id: {advice}")
