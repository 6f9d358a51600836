"""Invented readings and baskets, in the shapes that real tools write."""

import gzip
import json
import sqlite3
from datetime import timedelta

import openpyxl
import pyarrow as pa
from hypothesis import strategies as st
from pyarrow import parquet

from tests.recordings.decoding import SHOP, UNIX
from tests.recordings.reading import START, write

HOURS = (0, 3_600, 7_200, 10_800)

WARM, COLD = (20.5, 21.5, 20.25, 22.0), (4.5, 3.5, 5.25, 6.0)


def moment(seconds, form="%Y-%m-%dT%H:%M:%SZ", shift=0):
    return (START + timedelta(seconds=seconds, hours=shift)).strftime(form)


def lines(template, values=WARM, form="%Y-%m-%d %H:%M:%S", shift=0, late=0):
    """A line for each hour. The template has {n}, {time}, {unix} and {value}."""
    return "".join(
        template.format(n=n, time=moment(at + late, form, shift), unix=UNIX + at + late, value=value) + "\n"
        for n, (at, value) in enumerate(zip(HOURS, values, strict=True), 1)
    )


def hourly(values, late=0):
    return [(at + late, value) for at, value in zip(HOURS, values, strict=True)]


ONE_SERIES = {
    "campbell": (
        '"TOA5","Farm","CR6"\n"TIMESTAMP","RECORD","t"\n"TS","RN","Deg C"\n"","","Avg"\n'
        + lines('"{time}",{n},{value}')
    ),
    "hobo": '"Plot Title: 7"\n"#","Date Time, GMT-05:00","t"\n'
    + lines("{n},{time},{value}", form="%m/%d/%y %I:%M:%S %p", shift=-5),
    "hobo connect": "#,Date-Time (EDT),t\n" + lines("{n},{time},{value}", form="%m/%d/%Y %H:%M", shift=-4),
    "netatmo": 'Name;Long\n"A";1.5\nTimestamp;"Timezone : Asia/Tokyo";t\n'
    + lines('{unix};"{time}";{value}', form="%Y/%m/%d %H:%M:%S", shift=9),
    "open-meteo": "latitude,longitude,timezone\n52.5,13.4,Europe/Berlin\n\ntime,t\n"
    + lines("{time},{value}", form="%Y-%m-%dT%H:%M", shift=1),
    "zone above": "Logger,7\nStart,2026-03-01 00:00\nTime zone,UTC+5:30\ntime,t\n"
    + lines("{time},{value}", shift=5.5),
    "zone in a comment": "# Timezone: Asia/Tokyo\ntime,t\n" + lines("{time},{value}", shift=9),
    "zone in cells": "time,t\n" + lines("{time} CET,{value}", shift=1),
    "postgres": "time,t\n" + lines("{time}+02,{value}", shift=2),
    "psql": "        time         |  t\n---------------------+-----\n"
    + lines(" {time} | {value}")
    + "(4 rows)\n",
    "markdown": "| time | t |\n|---|---|\n" + lines("| {time} | {value} |"),
    "thingspeak": "created_at,entry_id,t\n" + lines("{time} UTC,{n},{value}"),
    "hours": "DATETIME,t\n" + lines("{time},{value}", form="%d/%m/%y %H"),
    "date and hour": "date,hour,t\n" + lines("{time},{value}", form="%Y-%m-%d,%H"),
    "date in parts": "No,year,month,day,hour,t\n" + lines("{n},{time},{value}", form="%Y,%m,%d,%H"),
    "compact": "timestamp,t\n" + lines("{time},{value}", form="%Y%m%d%H%M"),
    "compact hours": "MESS_DATUM;t\n" + lines("{time};{value}", form="%Y%m%d%H"),
    "ctime": "time,t\n" + lines("{time},{value}", form="%a %b %d %H:%M:%S UTC %Y"),
    "weatherlink": "Date\tTime\tt\n"
    + lines("{time}\t{value}", form="%m/%d/%y\t%I:%M %p").replace("M\t", "\t"),
    "lined up with tabs": "Time of reading\tt\n" + lines("{time}\t\t{value}"),
    "numpy": "# time t\n" + lines("{unix} {value}"),
    "aligned": "Taken at             t\n" + lines("{time}  {value}"),
    "single spaces": "time t\n" + lines("{time} {value}"),
    "one quoted cell": '"time,t"\n' + lines('"{time},{value}"'),
    "spaced sign": "NO.\ttime\tt\n" + lines("{n}\t{time}\t+ {value}"),
    "json": lines('{{"ts": {unix}, "t": {value}, "id": "a{n}"}}'),
    "newest first": "time,t\n" + "".join(reversed(lines("{time},{value}").splitlines(keepends=True))),
}

CLEAN = "time,flow,door\n2026-03-13 22:00:00,1200.5,on\n2026-03-14 13:30:00,-2.5,off\n"

cells = st.sampled_from(
    [
        "",
        "time",
        "value",
        "sensor",
        "x",
        "1",
        "1,5",
        "1e999",
        "-200",
        '"',
        "on",
        "2026-03-13",
        "13/3/26 9:00",
        "9:00",
    ]
) | st.text(max_size=3)

ROW = "{time},{value}"


def both(row, other=None):
    return lines(row.replace("@", "a")) + lines((other or row).replace("@", "b"), COLD)


def sheet(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


ITEMS = ["tea", "jam", "oats", "figs"]

LISTS = [sorted(basket, key=ITEMS.index) for basket in SHOP]


def each_basket(line):
    return "".join(line(n, items) + "\n" for n, items in enumerate(LISTS, 1))


def each_item(template):
    return each_basket(lambda n, items: "\n".join(template.format(n=n, item=item) for item in items))


def ticks(yes, no, before=""):
    return each_basket(lambda n, items: before.format(n) + ",".join(yes if i in items else no for i in ITEMS))


def padded(items):
    return ",".join([*items, "", ""][:3])


def arff(choices):
    return "% shop\n@RELATION shop\n" + "".join(f"@attribute '{i}' {choices}\n" for i in ITEMS) + "@data\n"


def sparse(value):
    return each_basket(lambda n, items: "{" + ", ".join(f"{ITEMS.index(i)} {value}" for i in items) + "}")


FORMATS = {
    "a row an item": "order_id,item\n" + each_item("{n},{item}"),
    "with no header": each_item("{n},{item}"),
    "a till's": "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
    + each_item("C{n},X{item},{item},2,2026-03-13 09:0{n},2.55,17"),
    "a bakery's": "Date,Time,Transaction,Item\n" + each_item("2026-03-13,09:00:0{n},{n},{item}"),
    "by member and day": "Member_number,Date,itemDescription\n" + each_item("7,2026-03-1{n},{item}"),
    "quoted": each_basket(lambda n, items: f'"{",".join(items)}"'),
    "each quoted": each_basket(lambda n, items: ",".join(f'"{item}"' for item in items)),
    "id and quoted": "TID,Items\n" + each_basket(lambda n, items: f'{n},"{", ".join(items)}"'),
    "id and list": "id,items\n" + each_basket(lambda n, items: f'{n},"{items}"'),
    "id and spaces": "TID,Items\n" + each_basket(lambda n, items: f"{n},{' '.join(items)}"),
    "arules": '"","items"\n' + each_basket(lambda n, items: f'"{n}","{{{",".join(items)}}}"'),
    "id first": each_basket(lambda n, items: f"T{n}00,{','.join(items)}"),
    "id first, header": "TID,Items\n" + each_basket(lambda n, items: f"{n},{','.join(items)}"),
    "id and places": "Transaction,Item1,Item2,Item3\n" + each_basket(lambda n, items: f"{n},{padded(items)}"),
    "printed lists": each_basket(lambda n, items: str(items)),
    "json lists": each_basket(lambda n, items: str(items).replace("'", '"')),
    "json records": each_basket(lambda n, items: str({"id": n, "items": items}).replace("'", '"')),
    "pandas": "0,1,2\n" + each_basket(lambda n, items: padded(items)),
    "pandas, index": ",0,1,2\n" + each_basket(lambda n, items: f"{n - 1},{padded(items)}"),
    "one-hot": ",tea,jam,oats,figs\n" + ticks("True", "False", "{},"),
    "one-hot, numbers": "tea,jam,oats,figs\n" + ticks("1", "0"),
    "one-hot, floats": "TransactionID,tea,jam,oats,figs\n" + ticks("1.0", "0.0", "{},"),
    "counts": "InvoiceNo,tea,jam,oats,figs\n" + ticks("3", "0", "50{},"),
    "sizes and places": "Item(s),Item 1,Item 2,Item 3\n" + each_basket(lambda n, i: f"{len(i)},{padded(i)}"),
    "one-hot, blanks": "tea,jam,oats,figs\n" + ticks("x", ""),
    "arff": arff("{ t}") + ticks("t", "?"),
    "arff, binary": arff("{0,1}") + ticks("1", "0"),
    "arff, yes and no": arff("{yes,no}") + ticks("yes", "no"),
    "arff, sparse": arff("{f,t}") + sparse("t"),
    "spmf": "@CONVERTED_FROM_TEXT\n"
    + "".join(f"@ITEM={n}={item}\n" for n, item in enumerate(ITEMS))
    + each_basket(lambda n, items: " ".join(str(ITEMS.index(item)) for item in items)),
}

TIMES = [moment(at) for at in HOURS]


def points(values, name="t", **more):
    return [{"time": time, name: value, **more} for time, value in zip(TIMES, values, strict=True)]


READINGS = [(600 * n, 20 + n % 7 / 2) for n in range(30)]

ROWS = [(START.replace(tzinfo=None) + timedelta(seconds=at), value) for at, value in READINGS]

POWER = {"unit_of_measurement": "W", "device_class": "power", "friendly_name": "Kettle"}

STATES = [
    ("sensor.kettle", 0, "1.5", POWER | {"unit_of_measurement": "kW"}),
    ("sensor.kettle", 5, "40", POWER),
    ("sensor.kettle", 6, "40", POWER | {"icon": "mdi:kettle"}),
    ("sensor.kettle", 9, None, {}),
    ("climate.den", 0, "heat", {"hvac_action": "idle", "friendly_name": "Den"}),
    ("climate.den", 7, "heat", {"hvac_action": "heating", "friendly_name": "Den"}),
    ("sensor.meter", 0, "7", {"state_class": "total_increasing"}),
    ("input_text.alarm", 0, "hunter", {"mode": "password"}),
    ("automation.wake", 0, "on", {}),
]


def recorder(folder):
    """An open database in write-ahead mode, as Home Assistant keeps it, with the columns that matter."""
    database = sqlite3.connect(folder / "home-assistant_v2.db", isolation_level=None)
    database.executescript("""
        PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
        CREATE TABLE states_meta (metadata_id INTEGER PRIMARY KEY, entity_id TEXT UNIQUE);
        CREATE TABLE state_attributes (attributes_id INTEGER PRIMARY KEY, shared_attrs TEXT);
        CREATE TABLE states (state TEXT, last_updated_ts FLOAT, attributes_id INT, metadata_id INT);
    """)
    for number, (entity, at, state, attributes) in enumerate(STATES):
        database.execute("INSERT OR IGNORE INTO states_meta (entity_id) VALUES (?)", [entity])
        database.execute("INSERT INTO state_attributes VALUES (?, ?)", [number, json.dumps(attributes)])
        insert = "INSERT INTO states SELECT ?, ?, ?, metadata_id FROM states_meta WHERE entity_id = ?"
        database.execute(insert, [state, UNIX + at, number, entity])
    return database


def database_file(folder):
    recorder(folder).close()
    return folder / "home-assistant_v2.db"


def workbook_file(folder):
    book = openpyxl.Workbook()
    book.active.append(["Made by the logger"])
    sheet = book.create_sheet("Data")
    for row in [["Shed"], [], ["time", "t"], *ROWS]:
        sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def parquet_file(folder):
    parquet.write_table(pa.table(list(zip(*ROWS, strict=True)), names=["time", "t"]), folder / "a.parquet")
    return folder / "a.parquet"


def gzip_file(folder):
    text = "time,t\n" + "".join(f"{time},{value}\n" for time, value in ROWS)
    return write(folder, gzip.compress(text.encode()), "a.csv.gz")
