import random

import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import readings_in, series_in
from tests.recordings.reading import Read, stamp, table, write
from tests.recordings.samples import (
    COLD,
    HOURS,
    WARM,
    both,
    hourly,
    lines,
    moment,
)


def two(template, header, first, second, late=0, turns=False):
    blocks = [lines(template.replace("KEY", first)), lines(template.replace("KEY", second), COLD, late=late)]
    rows = [block.splitlines(keepends=True) for block in blocks]
    return header + "".join(sum(zip(*rows, strict=True), ()) if turns else blocks)


INFLUX_2 = "#group,false\n#datatype,string\n,result,table,_start,_stop,_time,_value,_field,_measurement,bed\n"

RANGE = "2026-03-01T00:00:00Z,2026-04-01T00:00:00Z"

TWO_SERIES = {
    "influx 2": (f",,0,{RANGE},{{time}},{{value}},t,soil,KEY", INFLUX_2, "soil/{}.t"),
    "influx 1": ('t,"bed=KEY",{unix}000000000,{value}', "name,tags,time,value\n", "{}.t"),
    "influx 1, over HTTP": ("soil,,{unix},KEY,{value}", "name,tags,time,bed,t\n", "soil/{}.t"),
    "influx 1, tags as columns": ("t,{unix}000,KEY,{value}", "name,time,bed,value\n", "{}.t"),
    "influx 1, fields": ("soil,bed=KEY,{unix},{value}", "name,tags,time,t\n", "soil/{}.t"),
    "influx lines": ("soil,bed=KEY t={value} {unix}000000000", "# DML\n", "soil/{}.t"),
    "influx 2, pivoted": (
        ",0,{time},soil,KEY,{value}",
        "#group,false,false,true,true,false\n,table,_time,_measurement,bed,t\n",
        "soil/{}.t",
    ),
    "telegraf": ('{{"t": {value}, "tags": {{"bed": "KEY"}}, "timestamp": {unix}}}', "", "{}.t"),
    "adafruit": ("0FKEY{n},{value},KEY,{time} UTC,,", "id,value,feed_id,created_at,lat,lon\n", "{}"),
    "rtl_433": ("{time},TH,KEY,1,CRC,{value}", "time,model,id,channel,mic,t\n", "TH/1/{}.t"),
    "rtl_433 json": ('{{"time": "{time}", "model": "TH", "id": "KEY", "t": {value}}}', "", "TH/{}.t"),
    "any name": ("{time},KEY,t,{value}", "time,bed,sensor,value\n", "{}.t"),
    "type": ("{time},KEY,t,{value}", "time,sensor_id,sensor_type,value\n", "{}"),
    "room": ("{time},KEY,{value}", "time,room,t\n", "{}.t"),
    "no header": ("{time},KEY,{value}", "", "{}"),
}

SIDE_BY_SIDE = "".join(f"{moment(at)},{a},{b}\n" for at, a, b in zip(HOURS, WARM, COLD, strict=True))

UNUSUAL_PAIRS = {
    "groups above the names": (",a,b\ntime,t,t\n" + SIDE_BY_SIDE, "{}.t"),
    "German names": ("Zeit;Messstelle;Wert\n" + both("{time};@;{value}"), "{}"),
    "Unix times in the middle": (both("@,{unix},{value}"), "{}"),
    "tabs and spaces": (both("{time}\t@ {value}", "{time}\t@\t{value}"), "{}"),
    "descriptions": (both("{time}\t@\tHall\t{value}\tThermometer"), "{}"),
    "a domain": ("name,time,domain,entity_id,value\n" + both("W,{unix},sensor,@,{value}"), "sensor.{}"),
    "the recorder's columns": (
        "entity_id,state,attributes,old_state_id,last_updated\n" + both("sensor.@,{value},{{}},{n},{time}"),
        "sensor.{}",
    ),
    "a reading that is a name": (
        "time,event,reading,value\n" + both("{time},@: {value},@,{value}"),
        "{}",
    ),
}


@pytest.mark.parametrize("late", [0, 7])
@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("tool", TWO_SERIES)
def test_whatever_tells_series_apart_is_their_name(tmp_path, tool, turns, late):
    template, header, name = TWO_SERIES[tool]
    found = readings_in(write(tmp_path, two(template, header, "north", "south", late, turns)))
    assert found == {name.format("north"): hourly(WARM), name.format("south"): hourly(COLD, late)}


def test_a_secret_is_never_part_of_a_name(tmp_path):
    text = two("{time},{value},t,soil,KEY", "_time,_value,_field,_measurement,token\n", "hunter", "gatherer")
    assert list(readings_in(write(tmp_path, text))) == ["soil.t"]


def test_series_are_never_merged_however_many_columns_name_them(tmp_path):
    generator = random.Random(3)
    for _ in range(15):
        names = [(f"p{plot}", tray) for plot in range(generator.randint(2, 3)) for tray in (1, 2)]
        rows = [(stamp(60 * n), *name, generator.random()) for name in names for n in range(120)]
        if generator.random() < 0.5:
            generator.shuffle(rows)
        found = readings_in(write(tmp_path, table("time,plot,tray,level", rows)))
        assert {name: len(each) for name, each in found.items()} == {f"{a}/{b}.level": 120 for a, b in names}


@pytest.mark.parametrize("header", ["time,mode,t", "time,sky,t"])
def test_a_reading_in_words_does_not_split_a_table(tmp_path, header):
    generator = random.Random(1)
    rows = [(stamp(60 * (n // 4)), generator.choice(["a", "b", "c"]), generator.random()) for n in range(200)]
    assert set(readings_in(write(tmp_path, table(header, rows)))) == set(header.split(",")[1:])


def test_a_remark_beside_a_value_does_not_split_a_sensor(tmp_path):
    rows = [(stamp(n), "t", n % 7, ["good", "bad"][n % 2], ["cook", "rest"][n // 20]) for n in range(40)]
    assert list(readings_in(write(tmp_path, table("time,sensor,value,quality,doing", rows)))) == ["t"]


def test_a_serial_number_in_the_first_row_alone_names_no_device(tmp_path):
    text = "Time,t,Serial Number\n" + lines("{time},{value}").replace("\n", ",0123\n", 1)
    assert readings_in(write(tmp_path, text))["t"] == hourly(WARM)


def test_home_assistant_through_influx_keeps_its_entity_ids(tmp_path):
    text = "_time,_value,_field,_measurement,domain,entity_id\n" + lines("{time},{value},value,°C,sensor,den")
    assert series_in(write(tmp_path, text))["sensor.den"].info.entity_id == "sensor.den"


def test_settings_overrule_every_guess(tmp_path):
    path = write(tmp_path, "a,b,c,d\nsent,taken,who,what\n" + lines("2020-01-01,{time},007,{value}"))
    given = {"header_line": 2, "time_column": "TAKEN", "sensor_column": "who", "value_column": "4"}
    assert readings_in(path, **given) == {"007": hourly(WARM)}
    assert list(readings_in(path, **given, layout="wide")) == ["007.what"]
    with pytest.raises(GatewayError, match=r"no column 'when'\. Its columns are: sent, taken, who, what"):
        readings_in(path, header_line=2, time_column="when")


def test_a_home_assistant_export_keeps_its_entity_names(tmp_path):
    rows = [
        ("light.porch", "on", stamp(0)),
        ("light.porch", "off", stamp(15)),
        ("sensor.a_battery", 9, stamp(0)),
    ]
    read = Read(write(tmp_path, table("entity_id,state,last_changed", rows)))
    assert read.rows == [{"light.porch=on"}] * 2 + [{"light.porch=off", "light.porch->off"}]


def test_a_device_column_splits_the_rows_in_either_mode(tmp_path):
    path = write(tmp_path, table("time,mote,fan", [(stamp(0), 7, "on"), (stamp(0), 8, "off")]))
    assert Read(path).rows == [{"7.fan=on", "8.fan=off"}]
    assert Read(path, "message").rows == [{"device=7", "fan=on"}, {"device=8", "fan=off"}]


def test_measures_beside_a_state_are_read(tmp_path):
    rows = [("climate.hall", "heat", stamp(0), 19, "C"), ("sun.sun", "up", stamp(0), "", "")]
    read = Read(write(tmp_path, table("entity_id,state,last_changed,temperature,unit", rows)))
    assert read.names == {"climate.hall=heat", "climate.hall.temperature=18..20", "sun.sun=up"}


@pytest.mark.parametrize("shape", UNUSUAL_PAIRS)
def test_two_series_keep_apart(tmp_path, shape):
    text, name = UNUSUAL_PAIRS[shape]
    found = readings_in(write(tmp_path, text, "a.txt"))
    assert found == {name.format("a"): hourly(WARM), name.format("b"): hourly(COLD)}


@pytest.mark.parametrize(
    ("header", "labels", "gap", "names"),
    [
        ("greenhouse,t", ("north", "south"), 9, {"north.t", "south.t"}),
        ("channel,t", (1, 2), 9, {"1.t", "2.t"}),
        ("node,t", (0, 1), 0, {"0.t", "1.t"}),
        ("sensor,t", (0, 1), 0, {"sensor", "t"}),
        ("what,value", ("north", "south"), 0, {"north", "south"}),
        ("wind,t", ("north", "south"), 0, {"wind", "t"}),
        ("mode,t", ("heat", "idle"), 9, {"mode", "t"}),
    ],
)
def test_labels_that_take_turns_name_series_if_the_readings_agree(tmp_path, header, labels, gap, names):
    rows = (f"{moment(60 * n)},{labels[n % 2]},{20.5 + n / 8 + gap * (n % 2)}\n" for n in range(20))
    assert set(readings_in(write(tmp_path, f"time,{header}\n" + "".join(rows)))) == names


def test_an_attribute_that_takes_turns_does_not_split_its_entity(tmp_path):
    rows = (f"climate.a,heat,{moment(n)},{('idle', 'heating')[n % 2]}\n" for n in range(8))
    path = write(tmp_path, "entity_id,state,last_changed,hvac_action\n" + "".join(rows))
    assert set(readings_in(path)) == {"climate.a", "climate.a.hvac_action"}


def test_depths_with_fractions_name_series(tmp_path):
    text = "time,depth,t\n" + lines("{time},0.1,{value}") + lines("{time},0.5,{value}", COLD)
    assert readings_in(write(tmp_path, text)) == {"0.1.t": hourly(WARM), "0.5.t": hourly(COLD)}


def test_an_id_that_was_written_twice_is_still_no_sensor(tmp_path):
    rows = (f"{moment(n)},{max(n, 1)},{'ab'[n % 2]},{n}.5\n" for n in range(30))
    assert set(readings_in(write(tmp_path, "time,message_id,sensor,value\n" + "".join(rows)))) == {"a", "b"}


def inverters(header, labels):
    rows = [(stamp(60 * n), label, 10 * n + at + 0.5) for n in range(12) for at, label in enumerate(labels)]
    return table(header, rows)


def test_a_databases_key_names_devices(tmp_path):
    found = readings_in(write(tmp_path, inverters("time,INVERTER_KEY,output", ["kT4w", "Pz8e"])))
    assert {name: len(each) for name, each in found.items()} == {"kT4w.output": 12, "Pz8e.output": 12}


def test_series_that_only_a_secret_tells_apart_are_neither_merged_nor_named_by_it(tmp_path):
    with pytest.raises(GatewayError, match="--sensor-column") as refusal:
        readings_in(write(tmp_path, inverters("time,api_key,output", ["kT4w", "Pz8e"])))
    assert "kT4w" not in refusal.value.message


def test_devices_are_not_named_after_their_readings(tmp_path):
    generator = random.Random(2)
    rows = [
        (stamp(9 * n), bay, 40 * bay + wobble)
        for n in range(40)
        for bay in generator.sample(range(9), 2)
        for wobble in (0, 1)
    ]
    path = write(tmp_path, table("time,bay,fill", rows))
    with pytest.raises(GatewayError, match=r"'fill' may or may not name.*--sensor-column"):
        readings_in(path)
    assert set(readings_in(path, sensor_column="bay")) == {f"{bay}.fill" for bay in range(9)}
    assert set(readings_in(path, layout="wide")) == {"bay", "fill"}
