"""Machine operations that Python has no spelling for, for use inside kernels.

They are written in LLVM's portable form, so each processor gets its own best: AVX-512, AVX2 or NEON. A lane
is 64 bytes, one cache line. Lane operations check no bounds: every array that meets one has a lane to spare.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_BYTES = 64
LANE_WORDS = 8
LANE_INTS = 16

_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, LANE_WORDS)
_INTS = ir.VectorType(ir.IntType(32), LANE_INTS)


def _instruction(emit: Callable[..., Any]) -> Callable[..., int]:
    """`emit` gets the builder, then each array as the address of its data and each number as 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        ]
        return emit(builder, *arguments)

    def typer(typing_context: Any, *kinds: Any) -> tuple[Any, Callable[..., Any]]:
        return types.int64(types.StarArgTuple.from_types(kinds)), generate

    typer.__name__ = emit.__name__
    return cast(Callable[..., int], intrinsic(typer))


def _lane(builder: Any, array: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [position]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@_instruction
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@_instruction
def take_ticket(builder: Any, counter: Any) -> Any:
    """Add one to `counter[0]` and return what it was, safely between threads."""
    return builder.atomic_rmw("add", counter, _WORD(1), "monotonic")


@_instruction
def prefetch(builder: Any, array: Any, position: Any) -> Any:
    """Start loading `array[position]` into the cache."""
    address = builder.bitcast(builder.gep(array, [position]), cgutils.voidptr_t)
    for_reading, into_nearest_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_nearest_cache, as_data)
    return position


@_instruction
def copy_lane(builder: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy 64 bytes from `source[start]` to `target[place]`."""
    lane = builder.load(_lane(builder, source, start, _INTS), align=1)
    builder.store(lane, _lane(builder, target, place, _INTS), align=1)
    return place


@_instruction
def lane_below(builder: Any, ints: Any, start: Any, bound: Any) -> Any:
    """Bit i of the result says whether `ints[start + i] < bound`."""
    first = builder.insert_element(_INTS(None), builder.trunc(bound, _INTS.element), _INTS.element(0))
    bounds = builder.shuffle_vector(first, first, _INTS(None))
    below = builder.icmp_signed("<", builder.load(_lane(builder, ints, start, _INTS), align=4), bounds)
    return builder.zext(builder.bitcast(below, ir.IntType(LANE_INTS)), _WORD)


@_instruction
def intersect(builder: Any, words: Any, left: Any, right: Any, both: Any, shifts: Any, width: Any) -> Any:
    """Write `left & right` at `both`, and return the sum of `popcount(both[j]) << shifts[j]`.

    Those four are positions in `words`, and `width` is a whole number of lanes.
    """
    sums = cgutils.alloca_once_value(builder, _WORDS(None))
    with cgutils.for_range_slice(builder, _WORD(0), width, _WORD(LANE_WORDS)) as (word, _):
        lanes = [
            _lane(builder, words, builder.add(start, word), _WORDS) for start in (left, right, shifts, both)
        ]
        left_bits, right_bits, lane_shifts = (builder.load(lane, align=8) for lane in lanes[:3])
        common = builder.and_(left_bits, right_bits)
        builder.store(common, lanes[3], align=8)
        counts = builder.shl(_call(builder, f"llvm.ctpop.v{LANE_WORDS}i64", _WORDS, common), lane_shifts)
        builder.store(builder.add(builder.load(sums), counts), sums)
    return _call(builder, f"llvm.vector.reduce.add.v{LANE_WORDS}i64", _WORD, builder.load(sums))
