import pytest

from tests.recordings.decoding import baskets_in, readings_in, series_in
from tests.recordings.reading import stamp, write
from tests.recordings.samples import (
    COLD,
    WARM,
    hourly,
    lines,
)


def test_the_influx_shell_names_each_block_above_it(tmp_path):
    above = "name: soil\ntags: bed={}\ntime                t\n----                -\n"
    blocks = [
        above.format(bed) + lines("{unix}000000000 {value}", each) for bed, each in enumerate([WARM, COLD])
    ]
    found = readings_in(write(tmp_path, "\n".join(blocks), "a.txt"))
    assert found == {"soil/0.t": hourly(WARM), "soil/1.t": hourly(COLD)}


@pytest.mark.parametrize(
    "template",
    [
        "{} [INFO ] [openhab.event.ItemStateChangedEvent ] - Item '{}' changed from {} to {}",
        "{} [INFO ] [hab.event.GroupItemStateChangedEvent] - Item '{}' changed from {} to {} through X",
        "{} [INFO ] [openhab.event.ItemStateChangedEvent ] - Item '{}' changed from {} to {} (source: a.b)",
        "{} [vent.ItemStateChangedEvent] - {} changed from {} to {}",
    ],
)
def test_openhab_changes_are_readings_and_commands_are_not(tmp_path, template):
    changes = [(0, "Den", "NULL", "20.5 °C"), (5, "Door", "CLOSED", "OPEN"), (9, "Den", "20.5 °C", "UNDEF")]
    text = f"{stamp(0)}.000 [INFO ] [openhab.event.ItemCommandEvent ] - Item 'Fan' received command ON\n"
    text += "".join(template.format(f"{stamp(at)}.000", *rest) + "\n" for at, *rest in changes)
    found = series_in(write(tmp_path, text, "events.log"))
    assert {name: each.readings for name, each in found.items()} == {
        "Den": [(0, 20.5), (9, None)],
        "Door": [(0, "CLOSED"), (5, "OPEN")],
    }
    assert found["Den"].info.unit == "°C"


@pytest.mark.parametrize(
    "line",
    [
        "{time} t={value} fan=on",
        "[{time}] t: {value} °C, fan: ON",
        "{time} -> t = {value}*C  fan = true",
        "{time} t: {value}C fan: on",
        "{time} t: {value}\n{time} fan: on",
    ],
)
def test_labelled_readings_are_sensors(tmp_path, line):
    found = readings_in(write(tmp_path, "Starting up\n" + lines(line), "a.log"))
    assert (found["t"], len(found["fan"]), len(found)) == (hourly(WARM), len(WARM), 2)


def test_labels_with_no_times_are_readings_only_if_they_cannot_be_items(tmp_path):
    found = readings_in(write(tmp_path, lines("Air temp: {value}\nfan:1\n"), "a.txt"))
    assert [value for _, value in found["Air temp"]] == list(WARM)
    assert baskets_in(write(tmp_path, "a=1 b=2\na=2\n", "b.txt")) == [{"a=1", "b=2"}, {"a=2"}]
