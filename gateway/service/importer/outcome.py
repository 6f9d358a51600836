"""What an import did, in figures and in sentences."""

from dataclasses import dataclass, field

from gateway.api.importing import ImportReply
from gateway.core.calendar import Calendar
from gateway.core.durations import format_duration
from gateway.core.text import listed
from gateway.history.periods import Period
from gateway.wording.readings import moment_with_year
from gateway.wording.sentences import counted

_NAMES_SHOWN = 8


@dataclass
class Outcome:
    """Filled in as the import is planned."""

    changed: bool = False
    span: Period | None = None
    readings: int = 0
    transactions: int = 0
    too_old: int = 0  # readings from before the history's `keep`
    too_new: int = 0  # readings and transactions from the future
    matched: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    learnt: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # a sentence for each sensor that was left out

    def reply(self, calendar: Calendar, keep: float) -> ImportReply:
        reply: ImportReply = {
            "changed": self.changed,
            "readings": self.readings,
            "transactions": self.transactions,
            "matched": self.matched,
            "unmatched": self.unmatched,
            "learnt": self.learnt,
            "sentences": [self._headline(calendar), *self._about_sensors()],
        }
        if notes := self._notes(keep):
            reply["note"] = " ".join(notes)
        return reply

    def _headline(self, calendar: Calendar) -> str:
        if not self.changed:
            return "Nothing changed: the gateway already has all of this recording that it can keep."
        added = f"Added {counted(self.readings, 'reading')} and {counted(self.transactions, 'transaction')}"
        if not self.span:
            return f"{added}."
        start, end = map(calendar.datetime, self.span)
        return f"{added}, from {moment_with_year(start)} to {moment_with_year(end)}."

    def _about_sensors(self) -> list[str]:
        groups = (
            ("Matched to live sensors", self.matched, ""),
            ("Not heard from the broker", self.unmatched, " These raise no alarm until they are heard."),
            ("Learnt bins for", self.learnt, ""),
        )
        return [
            f"{lead} ({len(names):,}): {listed(names, _NAMES_SHOWN)}.{more}"
            for lead, names, more in groups
            if names
        ]

    def _notes(self, keep: float) -> list[str]:
        notes = self.refused[:_NAMES_SHOWN]
        if self.too_old:
            notes.append(
                f"The history does not show {counted(self.too_old, 'reading')} older than "
                f"{format_duration(keep)}. To see them, raise history.keep and import again, or ask the "
                "recording itself, as in: gateway habits --file PATH"
            )
        if self.too_new:
            notes.append(
                f"Left out {counted(self.too_new, 'row')} dated in the future. If the file's times have "
                "no zone, check transactions.timezone."
            )
        return notes
