"""Which words a sensor may say, and how each is spelt."""

from collections.abc import Mapping

from gateway.sensors.values import is_switch, word_label

TOO_MANY = "more labels than items.max_labels"
TEXT_AMONG_NUMBERS = "text from a numeric sensor"
# There is always room for these, so that a player's song titles cannot crowd out its states.
_EVERYDAY = frozenset({"on", "off", "open", "closed", "idle", "playing", "paused", "stopped", "standby"})


class Spelling:
    """One sensor's labels. A word keeps the spelling in which it first came, whatever its case later."""

    def __init__(self, renamed: Mapping[str, str], most: int) -> None:
        self.renamed, self._most = renamed, most
        self.labels: dict[str, str] = {}  # by their folded form

    def label(self, word: bool | str, numeric: bool) -> str | None:
        """None if the word is refused. `numeric` says that the sensor has given numbers besides 0 and 1."""
        label = word_label(word)
        label = self.renamed.get(label, label)
        folded = label.casefold().rstrip(".")
        if folded not in self.labels:
            if self.refusal(numeric) and not (is_switch(word) or (folded in _EVERYDAY and not numeric)):
                return None
            self.labels[folded] = label
        return self.labels[folded]

    def refusal(self, numeric: bool) -> str | None:
        """Why a new word would be refused now."""
        # One word may be a stray. With more, it is the numbers that are.
        if numeric and sum(not is_switch(label) for label in self.labels) <= 1:
            return TEXT_AMONG_NUMBERS
        return TOO_MANY if len(self.labels) >= self._most else None
