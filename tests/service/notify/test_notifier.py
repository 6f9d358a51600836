"""The notifier with the real Apprise, a stand-in monitor and clock, and HTTP servers of the test's own."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from gateway.config import Config, load_config
from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar
from gateway.core.errors import GatewayError
from gateway.service.notify import notifier
from gateway.service.notify.destinations import Destination, Notification, destinations
from gateway.service.notify.ledger import DOUBT
from gateway.service.notify.notifier import Notifier, next_digest
from gateway.service.system.checks import check
from gateway.service.tasks import stop
from tests.harness import PATIENCE
from tests.service.notify.receiver import TOKEN, Receiver
from tests.service.stand_ins import NOON, FakeHost, FakeMonitor, alert

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

FRIDGE, PUMP = alert(1, "The fridge is open."), alert(2, "The pump has stopped.")
LEAK = alert(3, "The cellar is wet.", priority="high")
MIDNIGHT = NOON + 12 * HOUR


def over(told, sentence="It is over.", at=NOON + 9):
    return told | {"cleared": at, "sentence": sentence}


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(notifier, "GATHERING", 0.001)
    monkeypatch.setattr(notifier, "LOOK_EVERY", 0.001)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.002)


class Running:
    def __init__(self, host, monitor, receiver):
        self.host, self.monitor, self.receiver = host, monitor, receiver
        self._seen = len(receiver.taken)

    async def sent(self, *alerts, at=None):
        """The messages that follow from these alerts and this time, once the notifier is idle again."""
        self.monitor.report(*alerts)
        self.host.time = at or self.host.time
        idle = self.monitor.looks + 12  # it looks twice for each message
        await until(lambda: self.monitor.looks > idle)
        fresh, self._seen = self.receiver.messages[self._seen :], len(self.receiver.taken)
        return fresh


@asynccontextmanager
async def notifying(monitor, *receivers, disk=None, time=NOON, **settings):
    config = Config(alerts={"notify": [each.url for each in receivers], "digest": "off", **settings})
    host = FakeHost(config, disk=disk, time=time)
    host.parts.append(Notifier(host, monitor))
    running, task = Running(host, monitor, receivers[0]), asyncio.create_task(host.parts[0].run())
    try:
        yield running
    finally:
        await stop(task)
        await host.commit()


async def test_alerts_that_come_together_share_a_notification_and_their_end_is_told(receiver):
    async with notifying(
        FakeMonitor(alert(0, "Over before anyone was to be told.", cleared=1.0)), receiver
    ) as run:
        await run.sent(FRIDGE, PUMP)
        await run.sent(over(FRIDGE, "The fridge was open for 8 s."))
    assert [(body["title"], body["type"], body["message"].splitlines()) for body in receiver.taken] == [
        ("Gateway: 2 new alerts", "warning", ["The pump has stopped.", "The fridge is open."]),
        ("Gateway: 1 alert cleared", "success", ["Over now: The fridge was open for 8 s."]),
    ]


async def test_after_a_burst_only_urgent_alerts_go_and_none_is_lost(receiver):
    async with notifying(FakeMonitor(), receiver) as run:
        for number in range(10, 10 + notifier.BURST):
            assert await run.sent(alert(number, "early")) == ["early"]
        assert await run.sent(LEAK, *(alert(number, "late") for number in range(20, 120))) == [
            LEAK["sentence"]
        ]
        [held] = await run.sent(at=NOON + 5 * MINUTE)
    assert held.splitlines() == ["late"] * 8 + ["And 92 more. See: gateway alerts"]


async def test_each_priority_in_the_quiet_hours_and_across_a_restart(receiver):
    monitor, night = FakeMonitor(), {"quiet_hours": "22:00-07:00", "remind_after": "1d"}
    async with notifying(monitor, receiver, time=MIDNIGHT, **night) as run:
        assert await run.sent(FRIDGE, PUMP, LEAK, alert(4, "A slow rise.", priority="low")) == [
            LEAK["sentence"]
        ]
        assert await run.sent(over(PUMP, "The pump stood for an hour.", MIDNIGHT + HOUR)) == []
    async with notifying(monitor, receiver, disk=run.host.disk, time=MIDNIGHT + 7 * HOUR - 1, **night) as run:
        assert await run.sent() == []
        [morning] = await run.sent(at=MIDNIGHT + 7 * HOUR)
    assert morning.splitlines() == [FRIDGE["sentence"], "Over now: The pump stood for an hour."]
    assert [body["type"] for body in receiver.taken] == ["failure", "warning"]


async def test_a_high_alert_is_repeated_less_and_less_often_until_it_is_confirmed(receiver):
    async with notifying(FakeMonitor(LEAK, FRIDGE), receiver) as run:
        await run.sent()
        hours = [0.9, 1, 4.9, 5, 20.9, 21, 44.9, 45]
        sent = [await run.sent(at=NOON + hour * HOUR) for hour in hours]
        assert sent == [[], ["Still open: The cellar is wet."]] * 4
        assert await run.sent(LEAK | {"marked": "confirmed"}, at=NOON + 5 * DAY) == []


async def test_a_sensor_that_joins_an_alert_is_announced(receiver):
    async with notifying(FakeMonitor(PUMP), receiver) as run:
        await run.sent()
        assert await run.sent(PUMP | {"sentence": "Reworded."}) == []
        assert await run.sent(PUMP | {"sensors": ["fridge.door", "fridge"]}) == []  # the same device
        [grown] = await run.sent(PUMP | {"sensors": ["fridge.door", "fridge", "oven"]})
        await run.sent(alert(5, "The hob is on.", sensors=["hob"]))
        assert await run.sent(PUMP | {"sensors": ["fridge.door", "fridge", "oven", "hob"]}) == []
    assert grown == "Now in trouble too: oven. The alert so far: The pump has stopped."


async def test_what_the_owner_has_seen_to_is_not_sent_then_or_later(receiver):
    async with notifying(FakeMonitor(FRIDGE), receiver) as run:
        await run.sent()
        assert await run.sent(over(FRIDGE) | {"marked": "normal"}, PUMP | {"muted": True}) == []
        assert await run.sent(FRIDGE, over(PUMP) | {"muted": True}) == []
        assert await run.sent(over(PUMP), over(FRIDGE) | {"muted": True}) == []
        assert await run.sent(over(FRIDGE)) == []


async def test_a_high_alert_that_was_over_before_it_could_be_sent_is_still_urgent(receiver):
    async with notifying(FakeMonitor(over(LEAK)), receiver) as run:
        assert await run.sent() == ["Over now: It is over."]
    assert receiver.taken[0]["type"] == "failure"


async def test_an_alert_that_an_outage_hides_for_a_while_is_not_sent_again(receiver):
    async with notifying(FakeMonitor(FRIDGE), receiver) as run:
        await run.sent()
        run.monitor._alerts.clear()
        assert await run.sent(at=NOON + MINUTE) + await run.sent(FRIDGE) == []


async def test_a_service_that_is_down_is_tried_again_and_delays_no_other(receiver, caplog):
    caplog.set_level(logging.INFO)
    with Receiver() as other:
        receiver.is_down = True
        async with notifying(FakeMonitor(FRIDGE), receiver, other) as run:
            [part] = run.host.parts
            await until(lambda: part.warnings() and other.taken)
            [warning] = part.warnings()
            receiver.is_down = False
            assert (await run.sent(), len(receiver.refused)) == ([], 1)
            run.host.time += notifier.FIRST_RETRY
            await until(lambda: not part.warnings())
        assert receiver.messages == other.messages == [FRIDGE["sentence"]]
    assert "alerts.notify[1]" in warning
    assert TOKEN not in warning + caplog.text


async def test_a_service_that_takes_an_alert_and_never_answers_gets_it_twice_at_most(receiver):
    receiver.answering.clear()
    receiver.url += "?rto=0.2"
    async with notifying(FakeMonitor(FRIDGE), receiver) as run:
        sent = [await run.sent(at=NOON + seconds) for seconds in (0, DOUBT - 1, DOUBT, DAY)]
        assert sent == [[FRIDGE["sentence"]], []] * 2
        assert "did not answer in time" in run.host.parts[0].warnings()[0]


async def test_a_service_that_answers_after_5_s_gets_an_alert_once(receiver):
    """Apprise by itself would give up after 4 s."""
    receiver.answering.clear()
    async with notifying(FakeMonitor(FRIDGE), receiver) as run:
        await until(lambda: receiver.taken)
        asyncio.get_running_loop().call_later(5, receiver.answering.set)
        assert await run.sent() + await run.sent(at=NOON + DAY) == [FRIDGE["sentence"]]
        assert run.host.parts[0].warnings() == []


@pytest.mark.parametrize(("later", "repeated"), [(DOUBT - 1, []), (DOUBT, [FRIDGE["sentence"]])])
async def test_one_that_a_crash_left_in_doubt_is_repeated_only_later(receiver, later, repeated):
    monitor = FakeMonitor(FRIDGE)
    receiver.answering.clear()
    async with notifying(monitor, receiver) as run:
        await until(lambda: receiver.taken)
        at_the_crash = dict(run.host.disk)
        receiver.answering.set()
    async with notifying(monitor, receiver, disk=at_the_crash, time=NOON + later) as run:
        assert await run.sent() == repeated


async def test_an_alert_that_came_and_went_unsent_is_told_even_when_ends_are_not(receiver):
    async with notifying(FakeMonitor(FRIDGE), receiver, notify_cleared=False) as run:
        await run.sent()
        assert await run.sent(over(FRIDGE), over(PUMP, "The pump stood.")) == ["Over now: The pump stood."]


async def test_the_ledger_of_release_0_2_0_repeats_nothing_and_loses_nothing(receiver):
    record = {"told_open": {"1": True, "2": True}, "under_way": {}}
    disk = {f"notified/{Destination(receiver.url, '').key}": json.dumps(record).encode()}
    monitor = FakeMonitor(FRIDGE, over(PUMP), alert(5, "Told and forgotten.", cleared=NOON - 2 * DAY))
    async with notifying(monitor, receiver, disk=disk) as run:
        assert await run.sent() == ["Over now: It is over."]


async def test_a_digest_comes_each_monday_once_and_holds_the_low_alerts(receiver):
    monitor, monday = FakeMonitor(), NOON + 7 * DAY - 3 * HOUR
    async with notifying(monitor, receiver, digest="weekly") as run:
        assert await run.sent(at=monday - 1) == []
        [quiet] = await run.sent(at=monday)
    async with notifying(monitor, receiver, digest="weekly", disk=run.host.disk, time=monday + 1) as run:
        assert await run.sent(alert(4, "Standby has risen.", priority="low", kind="drift")) == []
        [late] = await run.sent(at=monday + 9 * DAY)
    assert quiet.splitlines() == ["From 2 March to 9 March: all was quiet.", "The one sensor is monitored."]
    assert late.splitlines()[:2] == [
        "From 9 March to 18 March: 1 alert is open.",
        "Slow change: Standby has risen.",
    ]


async def test_a_clock_that_is_put_back_does_not_hold_up_reminders(receiver):
    async with notifying(FakeMonitor(LEAK), receiver, time=NOON + 3 * DAY) as run:
        await run.sent()
        run.host.time = NOON
        run.host.parts[0].clock_moved(lambda moment: moment - 3 * DAY)
        assert await run.sent(at=NOON + HOUR) == ["Still open: The cellar is wet."]


@pytest.mark.parametrize(
    ("last", "is_weekly", "following"),
    [
        ("2026-03-23 09:00", True, "2026-03-30 09:00"),  # over the change to summer time
        ("2026-03-23 08:55", True, "2026-03-30 09:00"),
        ("2026-03-27 15:00", True, "2026-03-30 09:00"),
        ("2026-03-28 09:00", False, "2026-03-29 09:00"),
    ],
)
def test_the_digest_keeps_to_the_local_clock(last, is_weekly, following):
    zone = ZoneInfo("Europe/Berlin")
    last, following = (
        datetime.fromisoformat(text).replace(tzinfo=zone).timestamp() for text in (last, following)
    )
    assert next_digest(last, Calendar(zone), is_weekly=is_weekly) == following


@pytest.mark.parametrize("text", ["22:00", "22-07", "25:00-07:00", "07:00-07:00", "night"])
def test_quiet_hours_that_are_not_two_times_are_refused(text):
    with pytest.raises(ValidationError, match="22:00-07:00"):
        Config(alerts={"quiet_hours": text})


def test_a_high_alert_takes_the_services_own_urgent_level(receiver):
    gotify = Destination(receiver.url.replace("json:", "gotify:") + "?priority=low", "here")
    assert [gotify.send(Notification("title", "body", kind)) for kind in ("warning", "failure")] == [
        "taken"
    ] * 2
    assert [body["priority"] for body in receiver.taken] == [0, 10]


def test_a_bad_url_is_refused_by_its_place_and_never_quoted(caplog):
    with pytest.raises(GatewayError, match=r"alerts.notify\[1\] is not a URL") as refusal:
        destinations(Config(alerts={"notify": [f"nonsense://{TOKEN}"]}).alerts)
    assert "s3" not in refusal.value.message + caplog.text


@pytest.mark.parametrize("as_credential", [False, True])
async def test_check_sends_a_test_only_when_asked_to_urls_kept_in_a_file(
    receiver, broker, short_path, monkeypatch, as_credential
):
    folder = short_path / "credentials" if as_credential else short_path
    folder.mkdir(exist_ok=True)
    (folder / "notify-urls").write_text(f"# my phone\n{receiver.url}\n")
    if as_credential:
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(folder))
    (short_path / "config.toml").write_text(f'mqtt.port = {broker.port}\nserver.socket = "socket"')
    config = load_config(short_path / "config.toml")
    for notify in (False, True):
        said = [result.text async for result in check(config, 0.01, None, notify=notify)]
        assert len(receiver.taken) == notify
        assert "line 2 of" in said[-1]
        assert TOKEN not in said[-1]
