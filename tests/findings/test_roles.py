"""What sensors are, by their names and by their behaviour alone."""

import numpy as np
import pytest

from gateway.core.calendar import HOUR, MINUTE
from gateway.core.readings import SensorInfo
from gateway.findings.roles import column_quantiles, declared_role, find_roles, rate_of
from tests.findings.alerts.sites import (
    at,
    cycling,
    history_of,
    inverters,
    numbers,
    pulses,
    rooms,
    taps,
    trace_of,
)


def test_behaviour_alone_gives_roles_and_groups():
    times, litres = taps(8)
    fridge = cycling(8)
    mains = 60 + 300 * litres + fridge.numbers[fridge.times.searchsorted(times, "right") - 1]
    schedule = trace_of(
        [(at(day, hour), value) for day in range(8) for hour, value in ((6, 21.0), (22, 17.0))]
    )
    traces = {
        "a": fridge,
        "b": numbers(times, litres.cumsum()),
        "c": numbers(times, mains),
        "d": schedule,
        "e": pulses([at(1), at(2)], HOUR, (0.0, 1.0)),
        **dict(zip("fgh", rooms(8).traces.values(), strict=False)),
        **dict(zip("ijk", inverters(8).traces.values(), strict=False)),
    }
    roles = find_roles(history_of(traces, at(8)), at(0), at(8))
    assert [each.role for each in roles.profiles.values()] == [
        "load",
        "total",
        "supply",
        "input",
        "state",
        *["level"] * 6,
    ]
    assert (roles.peers, roles.twins, roles.loads) == ([("f", "g", "h")], [("i", "j", "k")], {"c": ("a",)})


@pytest.mark.parametrize(
    ("name", "fields", "role"),
    [
        ("hall.current_heating_setpoint", {}, "input"),
        ("climate.hall.temperature", {"entity_id": "climate.hall", "field": "temperature"}, "input"),
        ("T_out", {}, "input"),
        ("boiler_out_temp", {}, None),
        ("flow_out", {}, None),
        ("power_demand", {"unit": "kW"}, None),
        ("heating_demand", {"unit": "%"}, "input"),
        ("water_demand", {}, None),
        ("oxygen_demand", {}, None),
        ("rain_tank_level", {}, None),
        ("outside_freezer_temp", {}, None),
        ("boiler.pressure", {"unit": "hPa"}, None),
        ("outdoor.temperature", {"stated_role": "level"}, "level"),
        ("outside_tap.flow", {"unit": "L/min"}, None),
    ],
)
def test_names_and_settings_give_roles(name, fields, role):
    assert declared_role(SensorInfo(name, **fields)) == role


def test_a_position_is_a_setting_only_if_it_is_an_amount():
    traces = {"blind.position": pulses([at(1)], 9, (0.0, 70.0)), "door.position": pulses([at(1)], 9)}
    assert [each.role for each in find_roles(history_of(traces, at(2)), at(0), at(2)).profiles.values()] == [
        "input",
        "state",
    ]


def test_a_steady_meter_has_its_true_rate_and_then_stops():
    times = at(0) + 5 * MINUTE * np.arange(100)
    history = history_of({"m": numbers(times, 0.05 * np.arange(100))}, at(1), m={"unit": "kWh"})
    rate = rate_of(history, "m", at(0, 1), at(1))
    assert rate.numbers[:-1] == pytest.approx(0.6)
    assert (rate.times[-1], rate.numbers[-1]) == (times[-1] + 10 * MINUTE, 0)


def test_column_quantiles_agree_with_numpy():
    random = np.random.default_rng(0)
    table = np.where(random.random((50, 9)) < 0.3, np.nan, random.random((50, 9)))
    shares = (0.0, 0.31, 0.77, 1.0)
    assert column_quantiles(table, *shares) == pytest.approx(
        np.nanquantile(table, shares, axis=0, method="nearest")
    )
