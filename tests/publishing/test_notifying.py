"""The notifier with the real Apprise, a stand-in monitor, and HTTP servers of the test's own."""

import asyncio
import logging
from contextlib import asynccontextmanager

import pytest

from gateway.config import Config, load_config
from gateway.core.errors import GatewayError
from gateway.service.notify import ledger, notifier
from gateway.service.notify.destinations import destinations
from gateway.service.notify.notifier import Notifier
from gateway.service.system.checks import check
from gateway.service.tasks import stop
from tests.harness import PATIENCE
from tests.publishing.host import FakeHost, FakeMonitor, alert
from tests.publishing.receiver import TOKEN, Receiver

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

FRIDGE, LEAK = alert(1, "The fridge is open."), alert(2, "The cellar is wet.")


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(notifier, "GATHERING", 0.01)
    monkeypatch.setattr(notifier, "FIRST_RETRY", 0.01)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def notifying(monitor, *receivers, disk=None, **settings):
    host = FakeHost(Config(alerts={"notify": [each.url for each in receivers], **settings}), disk=disk)
    host.parts.append(part := Notifier(host, monitor))
    task = asyncio.create_task(part.run())
    try:
        yield host, part
    finally:
        await stop(task)
        await host.commit()


async def test_alerts_that_come_together_share_a_notification_and_so_does_their_end(receiver):
    monitor = FakeMonitor(alert(0, "Over before there was anyone to tell.", cleared=1.0))
    async with notifying(monitor, receiver):
        monitor.report(FRIDGE)
        monitor.report(LEAK)
        await until(lambda: receiver.taken)
        monitor.report(FRIDGE | {"cleared": 9.0})
        await until(lambda: len(receiver.taken) == 2)
    assert [(body["title"], body["message"].splitlines()) for body in receiver.taken] == [
        ("Gateway: 2 new alerts", ["The fridge is open.", "The cellar is wet."]),
        ("Gateway: 1 alert cleared", ["Over now: The fridge is open."]),
    ]


async def test_after_a_burst_alerts_wait_and_none_is_lost(receiver):
    monitor = FakeMonitor()
    async with notifying(monitor, receiver, notify_every="1h") as (host, _):
        for number in range(notifier.BURST):
            monitor.report(alert(number, "early"))
            await until(lambda: len(receiver.taken) > number)  # noqa: B023
        monitor.report(*(alert(number, "late") for number in range(10, 110)))
        await asyncio.sleep(0.1)
        assert receiver.messages == ["early"] * notifier.BURST
    async with notifying(monitor, receiver, disk=host.disk):
        await until(lambda: len(receiver.taken) > notifier.BURST)
    assert receiver.messages[-1].splitlines() == ["late"] * 8 + ["And 92 more. See: gateway alerts"]


async def test_a_service_that_is_down_is_tried_again_and_delays_no_other(receiver, caplog):
    caplog.set_level(logging.INFO)
    with Receiver() as other:
        receiver.is_down = True
        async with notifying(FakeMonitor(FRIDGE), receiver, other) as (_, part):
            await until(lambda: len(receiver.refused) > 1 and other.taken)
            [warning] = part.warnings()
            receiver.is_down = False
            await until(lambda: not part.warnings())
        assert receiver.messages == other.messages == [FRIDGE["sentence"]]
    assert "alerts.notify[1]" in warning
    assert TOKEN not in warning + caplog.text


@pytest.mark.parametrize(("doubt", "repeated"), [(1000, []), (0, [FRIDGE["sentence"]])])
async def test_one_that_a_crash_left_in_doubt_is_repeated_only_later(receiver, monkeypatch, doubt, repeated):
    monitor = FakeMonitor(FRIDGE)
    receiver.answering.clear()
    async with notifying(monitor, receiver) as (host, _):
        await until(lambda: receiver.taken)
        at_the_crash = dict(host.disk)
        receiver.answering.set()
    monkeypatch.setattr(ledger, "DOUBT", doubt)
    monitor.report(LEAK)
    async with notifying(monitor, receiver, disk=at_the_crash):
        await until(lambda: len(receiver.taken) == 2)
    assert receiver.messages[1].splitlines() == [*repeated, LEAK["sentence"]]


async def test_an_alert_that_came_and_went_unsent_is_told_even_when_ends_are_not(receiver):
    monitor = FakeMonitor(FRIDGE)
    async with notifying(monitor, receiver, notify_cleared=False):
        await until(lambda: receiver.taken)
        monitor.report(FRIDGE | {"cleared": 9.0}, LEAK | {"cleared": 9.0})
        await until(lambda: len(receiver.taken) == 2)
    assert receiver.messages[1] == "Over now: The cellar is wet."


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
