"""Adds a recording's readings of one sensor to those that the history has.

The result is their union, so no stored reading is lost. One gives way only to the recording's own account of
it: a row with exactly its time, or the same message with its true time if it had waited at the broker.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY
from gateway.core.readings import NUMBER, SILENT, UNKNOWN, Trace
from gateway.history.history import History
from gateway.history.periods import Period, gaps, within
from gateway.history.spells import value_codes
from gateway.history.traces import joined, picked, same_values, unknown_from

# In seconds. The gateway and a recorder stamp the same message at most this far apart. Stated in the manual.
SAME_MOMENT = 1.0
# Tuned. A recording's last value holds until the sensor's next reading, if that comes within this time.
_BRIDGED = DAY
# Tuned on Mosquitto. After a connection begins, sensors have this many seconds to report their values.
_SETTLING = 5.0

# The id of "no reading" among the ids of values.
_ABSENT = -1


class Backlog(NamedTuple):
    """An outage, and the time after it in which the broker delivered what it had queued."""

    stopped: float
    resumed: float
    until: float


class Circumstances(NamedTuple):
    """What is known about a recording and the stored sensor, apart from their rows."""

    span: Period  # of the recording
    live: Sequence[Period] = ()  # the sensor was being heard, so the recording adds nothing there
    backlogs: Sequence[Backlog] = ()
    events: bool = False
    complete: bool = False  # the recording misses nothing in its span, and the sensor goes on after it


class Spliced(NamedTuple):
    """The stored rows and the new ones together."""

    trace: Trace
    added: Floats  # the times of the recording's rows that were new
    periods: list[Period]  # in which the sensor's values may have changed


class _Rows(NamedTuple):
    """Rows in order of time, each as its position in a trace that holds all the rows in play."""

    times: Floats
    rows: Ints

    def only(self, wanted: Bools | Ints) -> "_Rows":
        return _Rows(self.times[wanted], self.rows[wanted])

    def plus(self, other: "_Rows") -> "_Rows":
        both = _Rows(np.concatenate((self.times, other.times)), np.concatenate((self.rows, other.rows)))
        return both.only(np.argsort(both.times, kind="stable"))

    def in_force(self, moments: Floats) -> "_Rows":
        """The last row at or before each moment. Where there is none, it is row -1, which is unknown."""
        last = self.times.searchsorted(moments, "right") - 1
        return _Rows(np.append(self.times, -math.inf)[last], np.append(self.rows, -1)[last])

    def next_time(self, moments: Floats) -> Floats:
        return np.append(self.times, math.inf)[self.times.searchsorted(moments, "right")]


def spliced(stored: Trace, recorded: Trace, given: Circumstances) -> Spliced:
    return _Splice(stored, recorded, given).result()


class _Splice:
    def __init__(self, stored: Trace, recorded: Trace, given: Circumstances) -> None:
        self._given, self._count = given, len(stored.times)
        self._all = joined([stored, recorded, unknown_from(0)])
        self._values = np.where(self._all.codes < NUMBER, _ABSENT, value_codes(self._all))
        self._stored = _Rows(stored.times, np.arange(self._count))
        self._recorded = _Rows(recorded.times, self._count + np.arange(len(recorded.times)))
        self._start, self._end = max(given.span[0], float(recorded.times[0])), given.span[1]
        self._periods = gaps(given.live, (self._start, self._end))

    def result(self) -> Spliced:
        recorded = self._recorded
        new = recorded.only(within(recorded.times, self._periods) & self._unmatched(recorded))
        kept, unclaimed, changed = self._stored, new, list(self._periods)
        for backlog in self._given.backlogs:
            if len(queued := self._queued(unclaimed, backlog)):
                kept = kept.only(~np.isin(kept.rows, queued))
                unclaimed = self._without_originals(unclaimed, queued, backlog)
                changed.append((backlog.resumed, backlog.until))
        if self._given.events:
            merged = kept.plus(new)
        elif self._periods:
            merged = self._without_repeats(self._merged_states(kept, new))
            changed.append((self._end, self._resumes(merged)))
        else:
            merged = kept
        trace = picked(self._all, merged.rows)._replace(times=merged.times)
        return Spliced(trace, new.times[np.isin(new.rows, merged.rows)], changed)

    def _unmatched(self, offered: _Rows) -> Bools:
        """Which are not stored yet. Each stored row matches only one, so that quick presses all count."""
        candidates = self._stored
        if self._given.complete:  # its source stamped the live rows too, so those outside are other readings
            candidates = candidates.only(within(candidates.times, [self._given.span]))
        # NumPy orders complex numbers by their real part and then by the other: here by value, then time.
        keys, stored = (self._values[each.rows] + 1j * each.times for each in (offered, candidates))
        order, stored = np.argsort(keys, kind="stable"), np.sort(stored)
        keys = keys[order]
        is_new, spare = _left_over(keys, stored), stored[_left_over(stored, keys)]
        # A row that arrived in a backlog is paired with its original by their order, in `_queued`.
        resumed = np.array([*(backlog.resumed for backlog in self._given.backlogs), math.inf])
        latest = np.minimum(keys.imag + SAME_MOMENT, resumed[resumed.searchsorted(keys.imag, "right")])
        firsts, stops = spare.searchsorted([keys - 1j * SAME_MOMENT, keys.real + 1j * latest])
        taken = 0
        for row in np.flatnonzero(is_new & (firsts < stops)).tolist():
            if (partner := max(taken, firsts[row])) < stops[row]:
                is_new[row], taken = False, partner + 1
        return is_new[np.argsort(order)]

    def _queued(self, new: _Rows, backlog: Backlog) -> Ints:
        """The stored rows that arrived late, and of which the recording has brought the true times."""

        def rows_in(rows: _Rows, since: float, until: float) -> Ints:
            return rows.rows[slice(*rows.times.searchsorted((since, until)))]

        missed = self._values[rows_in(new, backlog.stopped, backlog.resumed)].tolist()
        if not missed:
            return np.empty(0, np.int64)
        # Past the recording's end, it cannot tell which rows came on time.
        until = min(backlog.until, self._end) if backlog.resumed < self._end else backlog.until
        arrived = rows_in(self._stored, backlog.resumed, until)
        values = self._values[arrived].tolist()
        heard = self._recorded.only(within(self._recorded.times, self._given.live))
        on_time = self._values[rows_in(heard, backlog.resumed, until)].tolist()
        is_late = first_of_each(values, (Counter(values) - Counter(on_time)) & Counter(missed))
        if not (self._given.events or (is_late.all() and values[-1:] == missed[-1:])):
            is_late[-1:] = False  # it is the value that the sensor went on with
        return arrived[is_late]

    def _without_originals(self, new: _Rows, queued: Ints, backlog: Backlog) -> _Rows:
        """A backlog that a kill cut short shares its outage with the next, so rows are used up."""
        missed = np.flatnonzero(within(new.times, [(backlog.stopped, backlog.resumed)]))
        claimed = first_of_each(
            self._values[new.rows[missed]].tolist(), Counter(self._values[queued].tolist())
        )
        return new.only(np.delete(np.arange(len(new.rows)), missed[claimed]))

    def _merged_states(self, kept: _Rows, new: _Rows) -> _Rows:
        is_reading = self._values[new.rows] != _ABSENT
        # A recording's silence is only inferred, and may be a part that was left out of the file.
        is_known = self._values[kept.in_force(new.times).rows] != _ABSENT
        is_doubtful = is_known & ((self._all.codes[new.rows] == SILENT) | np.isin(new.times, kept.times))
        new = new.only(is_reading | ~is_doubtful)
        merged = kept.only(~np.isin(kept.times, new.times)).plus(new)
        merged = merged.plus(self._at_period_starts(merged))
        merged = self._with_absences_filled(merged, new)
        merged = merged.plus(self._end_mark(merged))
        return merged.plus(self._where_live_resumes(merged, kept))

    def _at_period_starts(self, merged: _Rows) -> _Rows:
        """What the recording says holds as an outage begins, if that is later than what is stored."""
        starts = np.array([start for start, _ in self._periods])
        recorded, known = self._recorded.in_force(starts), merged.in_force(starts)
        is_later = recorded.times > known.times + SAME_MOMENT
        return _Rows(starts, recorded.rows).only(is_later & (self._values[recorded.rows] != _ABSENT))

    def _with_absences_filled(self, merged: _Rows, new: _Rows) -> _Rows:
        """A stored stretch with no reading takes the recording's value, if the recording knows more of it."""
        is_stored_absence = (merged.rows < self._count) & (self._values[merged.rows] == _ABSENT)
        positions = np.flatnonzero(is_stored_absence & within(merged.times, self._periods))
        times = merged.times[positions]
        recorded = self._recorded.in_force(times).rows
        fills = self._values[recorded] != _ABSENT
        if not self._given.complete:
            ends = self._stored.next_time(times)
            fills &= self._values[recorded] == self._values[merged.rows[positions - 1]]
            fills &= (new.next_time(times) < ends) | (ends >= self._end)
        rows = merged.rows.copy()
        rows[positions[fills]] = recorded[fills]
        return _Rows(merged.times, rows)

    def _resumes(self, merged: _Rows) -> float:
        """When anything is next known of the sensor, after the recording."""
        heard_again = (max(since, self._end) for since, until in self._given.live if until > self._end)
        return min([*merged.times[merged.times >= self._end][:1].tolist(), *heard_again, math.inf])

    def _end_mark(self, merged: _Rows) -> _Rows:
        """An unknown row, if the recording's last value would otherwise hold for long after it."""
        end = np.array([self._end])
        last, stored = merged.in_force(end).rows, self._stored.in_force(end).rows
        is_own = (last >= self._count) & (self._values[last] != self._values[stored])
        is_final = (last >= self._count) & (self._values[stored] == _ABSENT) & (not self._given.live)
        is_needed = not self._given.complete and self._resumes(merged) - self._end > _BRIDGED
        return _Rows(end, np.array([-1])).only((is_own | is_final) & is_needed)

    def _where_live_resumes(self, merged: _Rows, kept: _Rows) -> _Rows:
        """The value that the gateway went on with after each outage, unless the sensor reported at once."""
        starts = np.array([start for start, _ in self._given.live if start > self._start])
        settled_at = {backlog.resumed: backlog.until for backlog in self._given.backlogs}
        settled = np.array([settled_at.get(start, start + _SETTLING) for start in starts.tolist()])
        is_quiet = kept.times.searchsorted(starts) == kept.times.searchsorted(settled)
        stored = self._stored.in_force(settled).rows
        differs = self._values[stored] != self._values[merged.in_force(starts).rows]
        return _Rows(starts, stored).only(is_quiet & differs)

    def _without_repeats(self, merged: _Rows) -> _Rows:
        """A stored change stays. A stored row that only said what held when a stretch began may go."""
        stored, values = self._stored, self._values[merged.rows]
        is_change = np.append(False, self._values[stored.rows[:-1]] != _ABSENT)[: self._count]
        after_outages = stored.times.searchsorted([start for start, _ in self._given.live])
        is_change[after_outages[after_outages < self._count]] = False
        is_change |= self._values[stored.rows] == _ABSENT
        stays = np.isin(merged.rows, stored.rows[is_change]) | (merged.rows == -1)
        stays[:1] = True
        absences = self._all.codes[merged.rows].clip(max=NUMBER)  # silent and offline share a value id
        stays[1:] |= (np.diff(values) != 0) | (np.diff(absences) != 0)
        return merged.only(stays)


def _left_over(keys: NDArray[np.complex128], others: NDArray[np.complex128]) -> Bools:
    """For sorted keys, which are left over when each of the others cancels one that equals it."""
    equal_before = np.arange(len(keys)) - keys.searchsorted(keys)
    left_over: Bools = equal_before >= others.searchsorted(keys, "right") - others.searchsorted(keys)
    return left_over


def first_of_each(values: Sequence[object], wanted: Counter[Any]) -> Bools:
    """Marks the first so many of each value, and takes them from `wanted`."""
    marked = np.zeros(len(values), bool)
    for position, value in enumerate(values):
        if wanted[value] > 0:
            marked[position] = True
            wanted[value] -= 1
    return marked


def end_mark(history: History, name: str) -> float:
    """A sensor that is not live ends with an unknown row. Its time, or else infinity."""
    if history.sensors[name].live:
        return math.inf
    last = history.trace(name, history.end)
    return float(last.times[-1]) if len(last.times) and last.codes[-1] == UNKNOWN else math.inf


def shift_of_end_mark(before: Trace, after: Trace) -> float:
    """How far the last, unknown row has moved. Infinity if the traces differ in anything else."""
    is_marked = len(before.times) and before.codes[-1] == UNKNOWN
    if is_marked and same_values(before, after) and np.array_equal(before.times[:-1], after.times[:-1]):
        return abs(float(after.times[-1] - before.times[-1]))
    return math.inf
