"""The bitmap helpers and the G statistic, against plain arrays."""

import numpy as np
import pytest

from gateway.findings.rules import granger
from gateway.findings.rules.granger import CONTINUITY
from gateway.findings.stats import bits, evidence
from gateway.jit.compiled import in_python
from gateway.mining.budget import Budget


@pytest.mark.parametrize("length", [1, 63, 64, 65, 500])
def test_bitmaps_agree_with_booleans(length):
    random = np.random.default_rng(length)
    flags = random.random((5, length)) < 0.4
    bitmaps = bits.pack(flags)
    assert (bits.unpack(bits.earlier(bitmaps), length)[:, 1:] == flags[:, :-1]).all()
    assert (bits.unpack(bits.later(bitmaps), length)[:, :-1] == flags[:, 1:]).all()
    assert (bits.runs(bitmaps) == (np.diff(flags.astype(int), prepend=0) == 1).sum(axis=1)).all()
    assert (bits.overlaps(bitmaps[:2], bitmaps, Budget()) == flags[:2].astype(int) @ flags.T).all()

    strata = np.cumsum(random.random(length) < 0.02)
    cells, starts = bits.cells_of(100, strata)
    assert (np.repeat(cells.strata, np.diff(starts, append=length)) == strata).all()
    assert (bits.count_by_cell(bitmaps, cells) == np.add.reduceat(flags.astype(int), starts, axis=1)).all()


def test_a_beat_is_found_but_not_in_a_plain_cycle():
    polled = np.repeat(np.random.default_rng(0).random(100) < 0.5, 30)[23:]
    assert bits.beat(bits.pack(polled)) == (30, 7)
    assert bits.beat(bits.pack(np.arange(3000) % 100 < 30)) == (1, 0)


def test_one_stratum_gives_the_textbook_g(monkeypatch):
    monkeypatch.setattr(granger, "_deviance", in_python(granger._deviance))
    statistic = in_python(granger.signed_g)
    for table in np.random.default_rng(0).integers(1, 50, (20, 2, 2)):
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        corrected = table - (table - expected).clip(-CONTINUITY, CONTINUITY)
        textbook = (
            2 * (corrected * np.log(corrected / expected)).sum() * np.sign(table[0, 0] - expected[0, 0])
        )
        counts = np.array([[table.sum(), table[0].sum(), table[:, 0].sum(), table[0, 0]]], float)
        assert statistic(counts) == pytest.approx(textbook, abs=1e-9)


def test_discoveries_follow_benjamini_and_hochberg_and_count_a_subject_once():
    corrected = -np.log([0.01, 0.02, 0.12, 0.14, 0.9])
    assert evidence.discoveries(corrected, np.arange(5)[:, None]) == 4
    assert evidence.discoveries(corrected, np.array([[0], [0], [1], [2], [3]])) == 3
