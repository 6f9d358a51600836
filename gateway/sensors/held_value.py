"""What one sensor last said, as a value and an item."""

import math
from typing import Any

from gateway.core.items import Item
from gateway.sensors.bins import spell
from gateway.sensors.meaning import Meaning
from gateway.sensors.origin import Origin
from gateway.sensors.secrets import Secrecy, is_secret_title, secrecy_of
from gateway.sensors.site import Site
from gateway.sensors.spelling import Spelling
from gateway.sensors.values import LARGEST_WHOLE, UNAVAILABLE, UNREADABLE, Reading, interpret, is_switch

INVALID = "outside its valid range, or an error code"
SECRET = "a secret"
RESTING_LABELS = ("off", "closed", "idle", "standby", "stopped", "paused")
# A remote may have dozens of buttons, each with several ways to press it.
_EVENTS_A_LABEL = 8
_WORDS_REMEMBERED = 16


def spelling_for(origin: Origin, meaning: Meaning, max_labels: int) -> Spelling:
    return Spelling(origin.labels, max_labels * (_EVENTS_A_LABEL if meaning.info.role == "event" else 1))


def is_switch_only(origin: Origin) -> bool:
    by_name = Secrecy.SWITCH_ONLY in (secrecy_of(origin.path), secrecy_of(origin.name))
    return by_name or bool(origin.title and is_secret_title(origin.title, None))


class HeldValue:
    """The part of a sensor that knows nothing of time: it takes a value, and finds its item."""

    # With this many attributes, only slots keep them quick to reach.
    __slots__ = (
        *("meaning", "origin", "spelling", "saved", "absence", "unavailable"),
        *("value", "word", "item", "held", "last_item", "anchor", "last_number", "discrete"),
        *("_site", "_counted", "_floor", "_ceiling", "_special", "_switch_only", "_known_words"),
    )
    is_event = is_battery = False
    _interpret = staticmethod(interpret)

    def __init__(self, meaning: Meaning, origin: Origin, site: Site) -> None:
        self._site = site
        self.value: Reading = None
        self.word: str | None = None  # the label, if the value is no number
        self.item: Item | None = None
        self.held: Item | None = None  # the item, unless the sensor is absent
        self.last_item: Item | None = None  # the last that was known, for a transition across `unavailable`
        self.anchor: float = math.nan  # the last number that brought it into a bin
        self.last_number: float = math.nan  # while the value is no number: the last that was allowed
        self.discrete = True  # it has only ever given words, 0 and 1
        self.absence: int | None = None  # SILENT or OFFLINE
        self.unavailable = False  # it has no value since Home Assistant cannot reach its device
        self.spelling = spelling_for(origin, meaning, site.max_labels)
        self._counted: Item | None = None  # the item that a report gives
        self._describe(meaning, origin)

    def _describe(self, meaning: Meaning, origin: Origin) -> None:
        self.meaning, self.origin, self.spelling.renamed = meaning, origin, origin.labels
        self.saved = math.nan  # `seen` when it was last stored; NaN has it stored in full
        self._known_words: dict[str | bool, tuple[Reading, str, Item]] = {}  # value, label and item
        self._switch_only = is_switch_only(origin)
        self._special = meaning.missing | meaning.suspect  # numbers that must be looked at
        self._floor = self._ceiling = 0.0  # a number between them leaves the item as it is
        if self.item:
            if self.word is None and not self.discrete:  # the dead band goes on holding it
                self.item, self._floor, self._ceiling = meaning.place(self.anchor)
            self.take(self.value)
            self.last_item = self.item

    def _reading(self) -> object:
        """What differs after any change that the history should have."""
        return UNAVAILABLE if self.unavailable else self.word or self.value

    def _is_resting(self) -> bool:
        return self.value == 0 if self.word is None else self.word in RESTING_LABELS

    def take(self, raw: Any) -> None:
        """Set the value and its item, and nothing else."""
        kind = type(raw)
        if (kind is str or kind is bool) and self.word and raw in self._known_words:  # a switch, worked again
            self.value, self.word, self.item = self._known_words[raw]
        else:
            self._take_new(raw, kind)
        self._counted = None if self.is_battery else self.item
        self.held = None if self.absence else self._counted

    def _take_new(self, raw: Any, kind: type) -> None:
        plain = kind is bool or ((kind is int or kind is float) and -LARGEST_WHOLE < raw < LARGEST_WHOLE)
        value: Any = raw if plain else self._interpret(raw)
        self.unavailable = value is None and raw == UNAVAILABLE and self.origin.entity_id is not None
        if value is None or value is UNREADABLE:
            self._hold(None, None)
        elif self._switch_only and not is_switch(value):
            self._lose(SECRET)
        elif type(value) is bool or type(value) is str:
            self._take_word(value, value)
        elif self.origin.labels and spell(value) in self.origin.labels:
            self._take_word(value, spell(value))
        else:
            self._take_number(value)
        if (
            self.word
            and self.item
            and kind in (str, bool)
            and raw == self.value
            and len(self._known_words) < _WORDS_REMEMBERED
        ):
            self._known_words[raw] = self.value, self.word, self.item

    def _take_number(self, number: float) -> None:
        meaning = self.meaning
        if not meaning.allows(number):
            return self._lose(INVALID)
        before: Any = self.value if self.item and self.word is None else self.last_number
        if meaning.is_glitch(number, before):
            self._lose(INVALID)
            self.last_number = number
            return None
        if not self._floor <= number < self._ceiling:
            self.item, self._floor, self._ceiling = meaning.place(number)
            if self.item is not self.last_item:
                self.anchor = number
            self.discrete = self.discrete and number in (0, 1)
            if self.discrete:
                # While it may be a switch, any other number must come this way, to show that it is not.
                self._floor = self._ceiling = 0.0
        self.value, self.word = number, None
        return None

    def _take_word(self, value: Reading, word: bool | str) -> None:
        known = len(self.spelling.labels)
        label = self.spelling.label(word, not self.discrete)
        if len(self.spelling.labels) > known:
            self.saved = math.nan
        if label is None:
            self._lose(str(self.spelling.refusal(not self.discrete)))
        else:
            self._hold(value, label)

    def _hold(self, value: Any, label: str | None) -> None:
        if self.item and self.word is None:
            self.last_number = self.value  # type: ignore[assignment]
        self.value, self.word = value, label
        self.item = None if label is None else self.meaning.word(label)
        self._floor = self._ceiling = 0.0

    def _lose(self, reason: str) -> None:
        self._site.problems.note(self.meaning.name, "skipped", reason)
        self._hold(None, None)
