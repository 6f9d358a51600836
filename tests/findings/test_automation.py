import json
import random

import pytest
import yaml

from gateway.core.calendar import DAY, HOUR
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.findings.automation import Automation, action, for_rule
from tests.habits.homes import Home
from tests.ingest.feeding import Feed

DOOR, LIGHT = "binary_sensor.porch_door", "light.hall"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    chance, home = random.Random(0), Home()
    home.sun()
    for time in home.moments(chance, 6):
        home.pulse(DOOR, time)
        if not 7 * HOUR <= (time - home.start) % DAY < 19 * HOUR + 600:
            home.pulse(LIGHT, time + chance.uniform(4, 25), 200)
    for time in home.moments(chance, 3):
        home.pulse("binary_sensor.desk", time, 3_000)
        home.pulse("switch.heater", time + 3, 3_000)
    for day in range(home.days):
        if day % 7 < 5:
            home.pulse("switch.coffee", home.start + day * DAY + 6.75 * HOUR + day % 3, 600)
    return home.open(tmp_path_factory.mktemp("automation"))


def automation(recording, finding):
    text = recording.automation(id=finding["id"])["yaml"]
    assert text.startswith(f"# {finding['sentence']}\n")
    return yaml.safe_load(text)[0]


def test_home_assistant_loads_them_and_fires_only_under_the_condition(recording, start_home_assistant):
    findings = [
        recording.habits(then=LIGHT)["habits"][0],
        recording.habits(kind="routine")["habits"][0],
        recording.rules(then="switch.heater=on")["rules"][0],
    ]
    automations = [automation(recording, finding) for finding in findings]
    assert automations[1]["triggers"] == [{"trigger": "time", "at": "06:45:00"}]
    assert automations[1]["conditions"][0]["weekday"] == ["mon", "tue", "wed", "thu", "fri"]
    home = start_home_assistant(
        components={"automation": automations}, services=["light.turn_on", "switch.turn_on"]
    )
    ids = {automation["id"] for automation in automations}
    home.wait_until(
        lambda: ids <= {each["attributes"].get("id") for each in home.changes if each["state"] == "on"}
    )
    for sky in ("above_horizon", "below_horizon"):
        for entity, state in (("sun.sun", sky), (DOOR, "off"), (DOOR, "on")):
            home.set_state(entity, state)
    for state in ("off", "on"):
        home.set_state("binary_sensor.desk", state)
    home.wait_until(lambda: any(call["service"] == "switch.turn_on" for call in home.calls))
    assert [(call["service"], call["data"]["entity_id"]) for call in home.calls] == [
        ("light.turn_on", [LIGHT]),
        ("switch.turn_on", ["switch.heater"]),
    ]


def discovered(component, name, **options):
    config = {"name": "Main", "uniq_id": name, "stat_t": f"{name}/now", "dev": {"ids": name, "name": name}}
    return f"homeassistant/{component}/{name}/config", json.dumps(config | options)


DISCOVERY = [
    discovered("lock", "shed", cmd_t="shed/set", stat_locked="LOCK", stat_unlocked="UNLOCK"),
    discovered("cover", "awning", stat_open="OPEN", stat_clsd="CLOSE"),
    discovered("binary_sensor", "hatch", dev_cla="door", pl_on="0", pl_off="1"),
    discovered("sensor", "burner"),
    discovered("sensor", "pump", unit_of_meas="W"),
    discovered("sensor", "placed", dev={"ids": "placed", "name": "placed", "sa": "Loft"}),
    discovered("sensor", "asked", obj_id="other"),
]
# A topic, what it says at first, and what it then says to set the automation off.
CAUSES = [
    ("shed/now", "LOCK", "UNLOCK"),
    ("awning/now", "OPEN", "CLOSE"),
    ("hatch/now", "1", "0"),
    ("burner/now", "OFF", "ON"),
    ("pump/now", "0", "0.5"),  # in kW by then, and exactly on an edge
    ("ha/sensor/cars/state", "0", "1.0"),
    ("ha/counter/visits/state", "1", "2"),
    ("ha/climate/den/hvac_action", "idle", "heating"),
    ("ha/climate/loft/current_temperature", "19.5", "20"),
    ("ha/person/anna/state", "not_home", "home"),
]


def rule_for(feed, topic, before, after, lamp):
    feed.send(topic, before)
    earlier = feed.items()
    feed.send(topic, after, after=60)
    [item] = (item for name, item in feed.items().items() if name not in earlier and item.kind == "state")
    sensors = {each.meaning.name: each.meaning.info for each in feed.pipeline.policy.registry}
    outcome = Item("lamp", {"sensor": lamp, "label": "on"})
    written = for_rule([item], outcome, sensors | {lamp: SensorInfo(lamp, entity_id=lamp)})
    return yaml.safe_load(written.as_yaml(lamp, topic))[0]


def test_every_kind_of_trigger_fires_in_home_assistant(start_home_assistant):
    feed, in_kilowatts = Feed(), discovered("sensor", "pump", unit_of_meas="kW")
    for message in (*DISCOVERY, ("pump/now", "0"), in_kilowatts, ("placed/now", "1"), ("asked/now", "1")):
        feed.send(*message)
    lamps = [f"light.lamp_{number}" for number in range(len(CAUSES))]
    automations = [rule_for(feed, *cause, lamp) for cause, lamp in zip(CAUSES, lamps, strict=True)]
    home = start_home_assistant(components={"automation": automations}, services=["light.turn_on"])
    home.broker.publish([*DISCOVERY, in_kilowatts], retain=True)
    for turn in (1, 2):
        for cause, automation in zip(CAUSES, automations, strict=True):
            topic, value, trigger = cause[0], cause[turn], automation["triggers"][0]
            entity, changes = trigger["entity_id"], len(home.changes)
            if not topic.startswith("ha/"):
                home.broker.publish([(topic, value)], retain=True)
            elif "attribute" in trigger:
                home.set_state(entity, "heat", **{trigger["attribute"]: value})
            else:
                home.set_state(entity, value)
            home.wait_until(
                lambda entity=entity, changes=changes: any(
                    each["entity"] == entity and each["state"] != "unknown" for each in home.changes[changes:]
                )
            )
        assert turn == 2 or not home.calls
    home.wait_until(lambda: len(home.calls) == len(lamps))
    assert sorted(call["data"]["entity_id"][0] for call in home.calls) == lamps
    for name in ("placed.now", "asked.now"):
        unsure = feed.pipeline.policy.registry.get(name)
        assert unsure.meaning.info.entity_id is None
        assert len(home.states.keys() & unsure.origin.likely_ids) == 1


def test_the_owner_can_name_an_entity_that_discovery_leaves_in_doubt():
    feed = Feed(sensors=[{"match": "asked.now", "entity_id": "sensor.other"}])
    feed.send(*DISCOVERY[-1])
    assert rule_for(feed, "asked/now", "1", "7", "light.a")["triggers"][0]["entity_id"] == "sensor.other"


def test_a_length_is_no_automation(recording):
    with pytest.raises(GatewayError, match="nothing to switch"):
        recording.automation(id=recording.habits(kind="duration")["habits"][0]["id"])


def switching(entity, label="on", **known):
    return action(SensorInfo(entity or "plug.state", entity_id=entity, **known), Item("x", {"label": label}))


@pytest.mark.parametrize(
    ("entity", "known", "why"),
    [
        ("lock.front", {}, "a lock"),
        ("switch.front_door_lock", {}, "a lock"),
        ("alarm_control_panel.house", {}, "an alarm"),
        ("switch.relay_2", {"title": "Burglar alarm"}, "an alarm"),
        ("cover.big_door", {"device_class": "garage"}, "a garage door"),
        ("cover.unknown", {}, "a garage door"),
        ("switch.garage_opener", {}, "a garage door"),
        ("binary_sensor.fridge", {}, "cannot be switched"),
        ("light.x\nmode: single", {}, "No Home Assistant entity"),
        (None, {}, "No Home Assistant entity"),
    ],
)
def test_what_is_refused_says_why(entity, known, why):
    with pytest.raises(GatewayError, match=why):
        switching(entity, **known)


def test_what_only_sounds_guarded_is_switched():
    assert switching("light.garage")["action"] == "light.turn_on"
    assert switching("switch.garage_light", "off")["action"] == "switch.turn_off"
    assert switching("switch.clock")["action"] == "switch.turn_on"
    assert switching("cover.study", "closed", device_class="blind")["action"] == "cover.close_cover"


def test_a_name_stays_text():
    sentence = "x\n- id: planted\u2028- id: again\r# {{ 1 }}"
    [entry] = yaml.safe_load(Automation([], [], []).as_yaml("h-1", sentence))
    assert entry["description"] == sentence
