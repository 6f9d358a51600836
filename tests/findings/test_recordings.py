"""Real recordings, with no configuration."""

from gateway.config import Config
from gateway.local.offline import Offline


def test_an_office_is_lit_when_it_is_occupied(shared):
    rules = Offline(shared / "data/sensors/occupancy.csv", Config(), {}).call("rules")["rules"]
    assert rules[0]["if"] == ["Occupancy=1"]
    assert rules[0]["then"][0].startswith("Light=")
    assert not any(all("Humidity" in name for name in rule["if"] + rule["then"]) for rule in rules)


def test_columns_of_noise_are_in_no_rule(shared):
    rules = Offline(shared / "data/sensors/appliances.csv", Config(), {}).call("rules", limit=1000)["rules"]
    assert rules
    assert not [name for rule in rules for name in rule["if"] + rule["then"] if name.startswith("rv")]
