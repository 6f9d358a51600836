"""Tables as a recording: of baskets if their layout says so, and otherwise of readings."""

from gateway.config import Config
from gateway.recordings.baskets import Baskets
from gateway.recordings.files import Files
from gateway.recordings.recording import Recording
from gateway.recordings.tabular.basket_tables import basket_layout, baskets_of
from gateway.recordings.tabular.table import Table
from gateway.recordings.tabular.timing import describe_times, times_of
from gateway.sensors.problems import Problems


def recording_of(files: Files, tables: list[Table], config: Config, format_title: str) -> Recording:
    layout = basket_layout(tables[0], config.recordings)
    if layout is None:
        from gateway.recordings.tables import Tables
        from gateway.recordings.tabular.gathering import SeriesGatherer

        return Tables(files, config, SeriesGatherer(files, config, format_title).gather(tables))
    lots = []
    for table in tables:
        [[times, *_]], order = times_of(files, [table], config, Problems())
        lot, how = baskets_of(table, layout, times if table.times else None, config.recordings)
        files.say(f"{how} ({format_title}): {describe_times(table, order, config)}")
        lots.append(lot)
    return Baskets(files, config, lambda: lots)
