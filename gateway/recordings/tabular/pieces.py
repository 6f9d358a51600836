"""The parts of a series that lie in different tables, and how they become one."""

import dataclasses
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.readings import SensorInfo
from gateway.recordings.columns import BLANK, WORD, Cells, Labels, TableColumn, Vocabulary
from gateway.recordings.tabular.cells import ColumnValues
from gateway.recordings.tabular.units import in_one_unit


class Piece(NamedTuple):
    """One table's part of a series."""

    info: SensorInfo
    times: Floats
    cells: Cells
    units: Labels | None = None


def piece_of(
    info: SensorInfo,
    column: TableColumn,
    values: ColumnValues,
    rows: Ints,
    times: Floats,
    *,
    keeps_blanks: bool,
) -> Piece | None:
    cells = values.cells.select(rows)
    filled = cells.numbers != BLANK
    if not filled.any():
        return None
    if not keeps_blanks and not filled.all():
        rows, times, cells = rows[filled], times[filled], cells.select(filled)
    units = values.units._replace(codes=values.units.codes[rows]) if values.units else None
    is_numeric = not (cells.numbers == WORD).all()
    return Piece(dataclasses.replace(info, unit=column.unit if is_numeric else None), times, cells, units)


def joined_pieces(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([each.times for each in pieces])
    order = np.argsort(times, kind="stable")
    cells = Cells.join([each.cells for each in pieces]).select(order)
    return Piece(pieces[0].info, times[order], cells, _joined_units(pieces, order))


def _joined_units(pieces: list[Piece], order: Ints) -> Labels | None:
    if not any(each.units or each.info.unit != pieces[0].info.unit for each in pieces):
        return None
    names, codes = Vocabulary(), []
    for piece in pieces:
        units = piece.units or Labels(np.zeros(len(piece.times), np.int32), [piece.info.unit or ""])
        codes.append(names.numbers(units.names)[units.codes])
    return Labels(np.concatenate(codes)[order], list(names))


def in_own_unit(piece: Piece) -> Piece:
    if piece.units is None:
        return piece
    numbers, unit = in_one_unit(piece.cells.numbers, piece.units, piece.info.unit)
    return Piece(
        dataclasses.replace(piece.info, unit=unit), piece.times, piece.cells._replace(numbers=numbers)
    )
