"""Stored mutes, with a stand-in for the daemon."""

import msgpack

from gateway.api.alerts import MuteParams
from gateway.config import Config
from gateway.findings.muting import Symptom
from gateway.history.history import NO_HISTORY
from gateway.service import alert_records
from gateway.service.mutes import Muting
from tests.service.inside import DAY, HOUR
from tests.service.stand_ins import NOON, FakeHost
from tests.service.test_alerts import RELEASED_CASE

CASE = alert_records.decode_case(msgpack.packb(RELEASED_CASE))
ALERT_ID = CASE.alert["id"]


def started(disk=None, cases=(CASE,), time=NOON):
    async def run_query(request):
        return {request.method: [{"sentence": f"One of the {request.method}.", "sensors": ["door"]}]}

    host = FakeHost(Config(), disk=disk, time=time)
    host.open_history = lambda: NO_HISTORY
    host.parts.append(Muting(host, {case.alert["id"]: case for case in cases}.get, run_query))
    return host, host.parts[0]


async def mute(part, **params):
    return (await part._mute(MuteParams(**params), None))["muted"]


async def test_a_mute_of_release_0_2_0_gains_its_sentence_and_outlives_its_alert():
    host, _ = started({"mutes/targets": msgpack.packb({ALERT_ID: None, "garden/*": NOON + HOUR})})
    await host.commit()
    _, part = started(host.disk, cases=())
    assert [(each["target"], each["sentence"], each["until"]) for each in await mute(part)] == [
        (ALERT_ID, CASE.alert["sentence"], None),
        ("garden/*", "Everything about the sensors that match garden/*.", NOON + HOUR),
    ]
    assert part.muted().hides_alert("a-1", [Symptom("too_long", "fridge")])


async def test_a_habit_and_a_rule_are_listed_by_their_sentences():
    _, part = started()
    await mute(part, id="h-12")
    assert [each["sentence"] for each in await mute(part, id="r-34")] == [
        "One of the habits.",
        "One of the rules.",
    ]


async def test_a_mute_follows_a_renamed_sensor_and_keeps_its_length_when_the_clock_is_put_back():
    host, part = started(time=NOON + 3 * DAY)
    await mute(part, id=ALERT_ID, duration="1h")
    host.time = NOON
    part.clock_moved(lambda moment: moment - 3 * DAY)
    part.sensors_renamed({"fridge": "larder"})
    [listed] = await mute(part)
    assert (listed["sensors"], listed["until"]) == (["larder"], NOON + HOUR)
    assert part.muted().hides_alert("a-1", [Symptom("too_long", "larder")])
