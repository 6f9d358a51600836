"""What a column's name says that the column is for."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from gateway.core.text import lowered_words

if TYPE_CHECKING:
    from gateway.recordings.columns import TableColumn

_REMARK = re.compile(r"\s*[(\[].*")
_ID = r"(_?(id|name))?"
_NUMBERED = r"(_?(id|no|nr|num|number|key|code))?"
_MOMENT = r"(_?(time|date|datetime|timestamp|ts|at)(_\w+)?)?"


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """ "SensorID (hex)" is sensor_id."""
    return re.sub(r"[\W_]+", "_", lowered_words(_REMARK.sub("", name))).strip("_")


class Purpose:
    """The names that columns with one purpose go by. Test one with `in`."""

    def __init__(self, pattern: str) -> None:
        self._source = pattern

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._source)

    def __contains__(self, name: str) -> bool:
        return self._pattern.fullmatch(snake_case(name)) is not None

    def among(self, columns: Iterable["TableColumn"]) -> list["TableColumn"]:
        return [each for each in columns if each.name in self]

    def first(self, columns: Iterable["TableColumn"]) -> "TableColumn | None":
        return next(iter(self.among(columns)), None)


TIME = Purpose(
    r"(?!.*(zone|format|step|range|interval)$)"
    r"(\w+_)?(time\w*|date\w*|ts|tst|epoch\w*|unix\w*|at|last_changed|last_updated|created|utc|when|clock"
    r"|datum|zeit\w*|uhrzeit|tijd|heure|fecha|hora|horodatage|yyyymmdd|hhmm(ss)?)"
)
DATE = Purpose(r"(\w+_)?(date\w*|datum|fecha|days?|excel\w*|serial)(_\w+)?")
START = Purpose(rf"(\w+_)?(start(ed)?|beginn?|from|since|anfang|von|début|inicio){_MOMENT}")
END = Purpose(rf"(\w+_)?(end(ed)?|stop(ped)?|finish(ed)?|to|until|ende|bis|einde|fin){_MOMENT}")
# These are a start and an end only if they hold dates, since readings have such names too.
OPENED = Purpose(rf"(\w+_)?(on|open(ed)?|in|enter(ed)?|entry|arriv(ed|al)|activated|onset){_MOMENT}")
CLOSED = Purpose(
    rf"(\w+_)?(off|closed?|out|exit(ed)?|left|depart(ed|ure)|deactivated|cleared|offset){_MOMENT}"
)
TIME_ZONE = Purpose(r"tz(_cd)?|time_?zone|utc_offset")
DURATION = Purpose(r"(\w+_)?(duration|dur|dauer|duur|durée|lasted|length)(_\w+)?|seconds|minutes")
HOUR = Purpose("hour|hh|hr")
_DATE_PARTS = map(Purpose, ("year|yyyy|yr", "month|mo", "day|dd|dy"))
TIME_PARTS = [*_DATE_PARTS, HOUR, Purpose("minute|mn"), Purpose("second|sec")]

VALUE = Purpose(
    r"value|val|state|status|reading|payload|(sensor|numeric|measure)_?value\w*|(mess)?wert|valeur|valore?|waarde"
)
STATE = Purpose(r"state|status")
UNIT = Purpose(r"units?|uom|unit_of_measure(ment)?|einheit|unité|unidad|eenheid")

# These name a series. They are listed from the one that says whose a reading is to the one that says of what.
DEVICE = Purpose(rf"(device|node|mote|host|station|machine|gerät|appareil|apparaat|dispositivo){_ID}")
PLACE = Purpose(rf"(location|room|zone|site|area|raum|zimmer|standort|pièce|kamer){_ID}")
ENTITY = Purpose(r"(entity|statistic)_id")
SENSOR = Purpose(
    rf"(entity|sensor|statistic|metric|measurement|field|variable|parameter|topic|tag|feed|series"
    rf"|measure(?=_name)|messstelle|fühler|capteur|sensore){_ID}"
)
MEASURE = Purpose(rf"(field|metric|variable|parameter|quantity|property|attribute){_ID}|(\w+_)?type")
# These name a series only if their cells repeat, and may be readings or row ids otherwise.
MAYBE_SENSOR = Purpose(rf"(name|id|key|item|type|channel|point|signal|quantity|property|attribute){_ID}")
MAYBE_DEVICE = Purpose(rf"(probe|logger|meter|module|board|source|origin|place|plot|plant|line|tank){_ID}")
# A key in a database's sense. Any other name that ends in "key" may be a secret's.
_DATABASE_KEY = r"(source|sensor|series|metric|meter|inverter|asset|plant|site|station|location)_key"
DATABASE_KEY = Purpose(_DATABASE_KEY)
IDENTIFIER = Purpose(rf"(\w+_)?(id|uid|eui|mac|address|serial(_number)?)|tags(_\w+)?|model|{_DATABASE_KEY}")

ROW_ID = Purpose(r"|(\w+_)?(id|uuid|guid)|no|nr|num|number|index|idx|row|record|line|sample|seq|unnamed_\d+")
# Remarks on a reading. They neither name a series nor are one.
ANNOTATION = Purpose(
    r"(\w+_)?(quality|qc|qualifier|flags?|status|valid|comments?|notes?|remarks?|description|activity|label"
    r"|annotation|friendly_name|lat|latitude|lon|lng|longitude|ele|elevation)"
)
# Where a probe is. These may name a series although they have fractions.
POSITION = Purpose(r"(depth|height|wavelength)(_[a-z]{1,2})?")
# These may change at every row, and are still one series.
CONDITION = Purpose(r"(\w+_)?(state|status|mode|action|event|step|stage)")
# What stands beside a state and is no reading, mostly in Home Assistant's own tables.
ABOUT_A_STATE = Purpose(
    r"attributes|shared_attrs|comments?|notes?|remarks?|domain|friendly_name|origin_idx|(\w+_)?id(_bin)?"
)
ID_OF_A_STATE = Purpose(r"(old_state|attributes|context\w*)_id(_bin)?")

BASKET = Purpose(
    rf"(order|transaction|trans|txn|basket|invoice|receipt|bill|ticket|cart|session|sale|visit"
    rf"|bon|beleg|bestellung|rechnung|commande|pedido){_NUMBERED}|tid"
)
CUSTOMER = Purpose(rf"(member|customer|user|client){_NUMBERED}")
ITEM_NAME = Purpose(
    r"(item|product|article|artikel|produkt|produit|producto)s?(_?(name|description|list))?|description"
)
ITEM_CODE = Purpose(rf"(item|product|article|stock|sku){_NUMBERED}")
ITEM_PLACE = Purpose(r"(item|product)_?\d+")


def names_series(name: str) -> bool:
    return any(name in purpose for purpose in (DEVICE, PLACE, SENSOR, MEASURE))


def may_name_series(name: str) -> bool:
    return names_series(name) or any(name in purpose for purpose in (MAYBE_SENSOR, MAYBE_DEVICE, IDENTIFIER))


def may_hold_names(name: str) -> bool:
    return may_name_series(name) or any(
        name in purpose for purpose in (BASKET, CUSTOMER, ITEM_NAME, ITEM_CODE)
    )


def are_places(names: Sequence[str]) -> bool:
    """Whether a header only numbers the places in a basket: Item1, Item2 and so on."""
    return len(names) > 1 and all(name in ITEM_PLACE for name in names)


def are_positions(names: Sequence[str]) -> bool:
    """Whether a header is 0, 1, 2 and so on, which pandas writes for columns that have no names."""
    return len(names) > 1 and list(names) == list(map(str, range(len(names))))
