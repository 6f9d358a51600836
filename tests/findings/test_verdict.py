"""The verdict and the digest, from situations that the tests make up."""

import math
import random
from datetime import UTC
from fnmatch import fnmatchcase
from types import SimpleNamespace

import pytest

from gateway.core.calendar import DAY, Calendar
from gateway.findings.muting import Muted, Symptom, matcher
from gateway.findings.verdict import Situation
from gateway.queries.digest import digest
from tests.service.stand_ins import NOON, alert, sensor

HOUSE = {
    "fridge.door": sensor("the fridge door", device="fridge"),
    "fridge.battery": sensor("the fridge battery", role="battery", device="fridge"),
    "hall.temperature": sensor("the hall temperature", "learning", device="hall"),
    "hall.battery": sensor("the hall battery", role="battery", device="hall"),
    "sun": sensor("the sun", "off"),
}
OPEN = alert(1, "The fridge is open.")
FLAT = alert(2, "The battery is flat.", kind="battery", priority="low", sensors=["fridge.battery"])


@pytest.mark.parametrize(
    ("given", "globs", "state", "sentence"),
    [
        ({}, ["fridge*"], "well", "All is well."),
        (
            {},
            None,
            "well",
            "All is well with the one monitored sensor. Of the others, 1 is still being learnt and",
        ),
        ({}, ["kitchn"], "unsure", "No sensor matches 'kitchn'."),
        ({}, ["hall.*"], "unsure", "The gateway cannot judge the hall temperature. It is learning."),
        ({}, ["hall.*", "sun"], "unsure", "No sensor is monitored yet: 1 is still being learnt"),
        ({}, ["fridge*", "frezer*"], "unsure", "No sensor matches 'frezer*'."),
        (
            {"sensors": HOUSE | dict.fromkeys("abc", HOUSE["hall.temperature"])},
            None,
            "unsure",
            "Too few sensors are monitored to tell: 4 are still being learnt",
        ),
        (
            {"sensors": dict.fromkeys("abc", HOUSE["fridge.door"]), "unheard": {"a", "b"}},
            None,
            "unsure",
            "Too few sensors are monitored to tell: 2 have no recent reading.",
        ),
        ({"sensors": {}}, None, "unsure", "No sensor has been heard yet"),
        (
            {"unheard": {"fridge.door"}},
            ["fridge.door"],
            "unsure",
            "The gateway cannot judge the fridge door.",
        ),
        ({"doubts": ["The broker is away."]}, ["fridge*"], "unsure", "The broker is away."),
        ({"alerts": [OPEN | {"muted": True}]}, None, "unsure", "1 alert is still open, but muted."),
        ({"alerts": [OPEN, FLAT]}, None, "trouble", "The fridge is open. 1 other alert is open too."),
        ({"alerts": [FLAT]}, ["fridge.door"], "trouble", "The battery is flat."),
        ({"alerts": [OPEN]}, ["hall.battery"], "well", "All is well."),
        ({"alerts": [OPEN | {"cleared": NOON}]}, ["fridge*"], "well", "All is well."),
    ],
)
def test_each_reason_has_its_own_sentence(given, globs, state, sentence):
    overall = Situation(NOON, **{"sensors": HOUSE, **given}).overall(globs)
    assert (overall["state"], overall["sentence"][: len(sentence)]) == (state, sentence)


def test_it_is_well_exactly_when_something_is_monitored_and_nothing_is_amiss():
    chance, seen = random.Random(0), set()
    for _ in range(1000):
        names = chance.sample(["a1", "a2", "b1", "b2"], chance.randint(0, 4))
        sensors = {name: sensor(name, chance.choice(["on", "learning", "off"])) for name in names}
        alerts = [
            alert(
                number, "", sensors=[name], cleared=chance.choice([None, NOON]), muted=chance.random() < 0.5
            )
            for number, name in enumerate(names)
            if chance.random() < 0.3
        ]
        doubts, glob = ["Away."] * (chance.random() < 0.2), chance.choice(["*", "a*", "b1", "c"])
        still_open = [
            each for each in alerts if not each["cleared"] and fnmatchcase(each["sensors"][0], glob)
        ]
        monitored = any(each.monitoring == "on" and fnmatchcase(name, glob) for name, each in sensors.items())
        state = Situation(NOON, alerts, sensors, doubts=doubts).overall([glob])["state"]
        assert (state == "well") == (monitored and not still_open and not doubts)
        assert (state == "trouble") == any(not each["muted"] for each in still_open)
        seen.add(state)
    assert len(seen) == 3


def test_a_muted_alert_hides_its_return_but_no_newcomer_and_nothing_graver():
    lost = Symptom.of("silent", "porch", "normal")
    muted = Muted(frozenset({"a-1", "garden/*"}), frozenset({lost}))
    assert muted.hides_alert("a-2", [Symptom.of("offline", "porch", "low"), Symptom("alarm", "garden/tap")])
    assert not muted.hides_alert("a-2", [lost, Symptom("offline", "shed")])
    assert not muted.hides_alert("a-2", [Symptom("stuck", "porch")])
    assert not muted.hides_alert("a-2", [Symptom.of("offline", "porch", "high")])
    assert muted.hides_alert("a-1", [lost, Symptom("stuck", "porch")])
    assert not muted.hides_alert("a-1", [lost, Symptom("offline", "shed")])


def test_globs_match_as_they_do_one_by_one():
    chance = random.Random(0)
    for _ in range(500):
        name, *globs = ("".join(chance.choices("ab.*?[]|\\", k=chance.randint(0, 4))) for _ in range(3))
        assert matcher(globs)(name) == any(name == glob or fnmatchcase(name, glob) for glob in globs)


def lines_of(*alerts, sensors=HOUSE, start=0, outages=(), **given):
    situation = Situation(NOON + DAY, alerts, sensors, **given)
    return digest(
        situation, Calendar(UTC), -math.inf, math.inf, SimpleNamespace(start=start, outages=outages)
    )["sentences"]


def test_a_digest_has_each_part_and_folds_what_repeats():
    assert lines_of(
        OPEN,
        FLAT,
        FLAT | {"id": "b", "sensors": ["hall.battery"]},
        alert(3, "Standby has risen.", kind="drift", priority="low"),
        *(alert(number, f"Open for {number} minutes.", cleared=NOON + 99) for number in (4, 5, 6)),
        alert(7, "Last month.", cleared=NOON - 30 * DAY),
        alert(8, "Called normal.", cleared=NOON + 99, marked="normal"),
        alert(9, "Muted.", muted=True),
    ) == [
        "From 24 February to 3 March: 4 alerts are open, 3 alerts came and went and 1 open alert is muted.",
        "Open: The fridge is open.",
        "Slow change: Standby has risen.",
        "Over: Open for 6 minutes. It happened 3 times in all.",
        "Batteries to replace: fridge and hall.",
        "1 of 3 sensors is monitored. Still being learnt: the hall temperature. Not monitored: the sun.",
    ]


def test_a_long_digest_stays_short_and_crowds_out_no_part():
    lines = lines_of(*(alert(number, "Wrong.") for number in range(50)), alert(99, "Rising.", kind="drift"))
    assert len(lines) == 10
    assert lines[-3:-1] == ["Slow change: Rising.", "And 44 more. See: gateway alerts"]


def test_a_week_is_called_quiet_only_if_it_was_watched():
    assert lines_of()[0] == "From 24 February to 3 March: all was quiet."
    assert lines_of(start=NOON)[0] == "From 12:00 on 2 March to 12:00 on 3 March: all was quiet."
    summary, gap, _ = lines_of(outages=[(0, NOON - DAY)])
    assert ("cannot say" in summary, gap) == (True, "Nothing was recorded for 5 days of that time.")
    summary, gap, _ = lines_of(since=NOON)
    assert ("cannot say" in summary, gap) == (True, "Alerts are known only from 12:00 on 2 March.")
    assert lines_of(OPEN | {"muted": True, "cleared": NOON + 9})[0].endswith("1 muted alert came and went.")
    assert "cannot say" in lines_of(doubts=["The broker is away."])[0]
    assert "cannot say" in lines_of(sensors={"sun": HOUSE["sun"]})[0]
