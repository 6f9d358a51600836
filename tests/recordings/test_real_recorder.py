"""A real Home Assistant's database is imported while it runs, and its statestream carries on."""

import time
from contextlib import suppress

from click.testing import CliRunner

from gateway.cli import importing
from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.harness import wait_until

AIR = {"unit_of_measurement": "°C", "device_class": "temperature", "friendly_name": "Den air"}


def test_the_imported_past_and_live_readings_are_one_sensor(start_home_assistant, make_gateway):
    home, now = start_home_assistant(), time.time()
    home.set_state("input_text.alarm", "hunter", mode="password")
    for hours_ago, value in ((3, "19.5"), (2, "20.5"), (1, "21.5")):
        home.set_state("sensor.den", value, now - 3_600 * hours_ago, **AIR)

    def recorded():
        with suppress(GatewayError, KeyError):  # until the recorder has committed
            return len(open_recording(home.database, Config()).history().trace("sensor.den").times) == 3

    wait_until(recorded)
    gateway = make_gateway(home.broker.port)
    gateway.start()
    result = CliRunner().invoke(importing.command, [str(home.database), "--socket", str(gateway.socket)])
    assert result.exit_code == 0, result.output
    assert "hunter" not in result.output
    home.set_state("sensor.den", "25.5", **AIR)

    def carried_on():
        [series] = gateway.call("history", sensors=["sensor.den*"], since=now - 4 * 3_600)["series"]
        return series if 25.5 in series["values"] else None

    series = wait_until(carried_on)
    assert list(dict.fromkeys(filter(None, series["values"]))) == [19.5, 20.5, 21.5, 25.5]
    assert series["unit"] == "°C"
