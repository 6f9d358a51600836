"""Machine operations that Python has no spelling for, for use inside kernels.

They are written in LLVM's portable form, so each processor gets its own best: AVX-512, AVX2 or NEON. A lane
is 64 bytes, one cache line. Lane operations check no bounds: every array that meets one has a lane to spare.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_BYTES = 64
LANE_WORDS = 8
LANE_INTS = 16
WHOLE_LANE = (1 << LANE_INTS) - 1  # a bit for each of them
_LARGEST_INT = (1 << 31) - 1


def _features() -> list[str]:
    named = config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if named is None else named).split(",")


_FEATURES = _features()
# Bitmaps are a whole number of the processor's vectors wide, so that narrow ones do no idle work.
VECTOR_WORDS = 8 if "+avx512vpopcntdq" in _FEATURES else 4 if "+avx2" in _FEATURES else 2
# An x86 processor with only SSE counts the bits of a word in one step, and those of a vector in seven.
_COUNTS_BY_WORD = "+popcnt" in _FEATURES and "+avx2" not in _FEATURES

_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, 1 if _COUNTS_BY_WORD else VECTOR_WORDS)
_BYTES = ir.VectorType(ir.IntType(8), LANE_BYTES)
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


def _repeated(builder: Any, number: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), builder.trunc(number, kind.element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.count)(None))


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


def _copy(builder: Any, source: Any, start: Any, target: Any, place: Any, kind: Any) -> Any:
    lane = builder.load(_lane(builder, source, start, kind), align=1)
    builder.store(lane, _lane(builder, target, place, kind), align=1)
    return place


@_instruction
def copy_lane(builder: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy 64 bytes from `source[start]` to `target[place]`."""
    return _copy(builder, source, start, target, place, _INTS)


@_instruction
def copy_half_lane(builder: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """As `copy_lane`, for 32 bytes."""
    return _copy(builder, source, start, target, place, ir.VectorType(_INTS.element, LANE_INTS // 2))


@_instruction
def lane_below(builder: Any, ints: Any, start: Any, bound: Any) -> Any:
    """Bit i of the result says whether `ints[start + i] < bound`."""
    bounds = _repeated(builder, bound, _INTS)
    below = builder.icmp_signed("<", builder.load(_lane(builder, ints, start, _INTS), align=4), bounds)
    return builder.zext(builder.bitcast(below, ir.IntType(LANE_INTS)), _WORD)


@_instruction
def highest_byte(builder: Any, octets: Any, start: Any, length: Any) -> Any:
    """The highest of the `length` bytes, at most a lane, from `octets[start]`."""
    wanted = builder.icmp_unsigned("<", _BYTES(list(range(LANE_BYTES))), _repeated(builder, length, _BYTES))
    lane = builder.select(wanted, builder.load(_lane(builder, octets, start, _BYTES), align=1), _BYTES(None))
    return builder.zext(
        _call(builder, f"llvm.vector.reduce.umax.v{LANE_BYTES}i8", _BYTES.element, lane), _WORD
    )


def _sort(builder: Any, source: Any, length: Any, target: Any, size: int) -> Any:
    """A bitonic network, which compares fixed pairs and so needs no branch."""
    kind, places = ir.VectorType(_INTS.element, size), range(size)
    wanted = builder.icmp_signed("<", kind(list(places)), _repeated(builder, length, kind))
    loaded = builder.load(_lane(builder, source, _WORD(0), kind), align=4)
    ints = builder.select(wanted, loaded, kind([_LARGEST_INT] * size))
    for block in (1 << power for power in range(1, size.bit_length())):
        for apart in (block >> power for power in range(1, block.bit_length())):
            partners = builder.shuffle_vector(ints, ints, kind([place ^ apart for place in places]))
            lower, higher = (
                _call(builder, f"llvm.{which}.v{size}i32", kind, ints, partners) for which in ("smin", "smax")
            )
            chosen = [place + size * (bool(place & apart) != bool(place & block)) for place in places]
            ints = builder.shuffle_vector(lower, higher, kind(chosen))
    builder.store(ints, _lane(builder, target, _WORD(0), kind), align=4)
    return length


@_instruction
def sort_lane(builder: Any, source: Any, length: Any, target: Any) -> Any:
    """Sort the first `length` of `source`, at most a lane, into `target`. A whole lane is written."""
    return _sort(builder, source, length, target, LANE_INTS)


@_instruction
def sort_two_lanes(builder: Any, source: Any, length: Any, target: Any) -> Any:
    """As `sort_lane`, for twice as many."""
    return _sort(builder, source, length, target, 2 * LANE_INTS)


@_instruction
def add_lane(builder: Any, ints: Any, start: Any, place: Any) -> Any:
    """Add the lane at `ints[start]` to the one at `ints[place]`."""
    source, target = (_lane(builder, ints, position, _INTS) for position in (start, place))
    builder.store(builder.add(builder.load(source, align=4), builder.load(target, align=4)), target, align=4)
    return place


@_instruction
def sum_supersets_in_lane(builder: Any, ints: Any, start: Any) -> Any:
    """Make `ints[start + i]` the sum of every `ints[start + j]` for which j has all the bits of i."""
    address = _lane(builder, ints, start, _INTS)
    lane = builder.load(address, align=4)
    for bit in (1, 2, 4, 8):
        zero = LANE_INTS  # the first of the second vector
        sources = [zero if index & bit else index | bit for index in range(LANE_INTS)]
        lane = builder.add(lane, builder.shuffle_vector(lane, _INTS(None), _INTS(sources)))
    builder.store(lane, address, align=4)
    return start


def _intersect(builder: Any, words: Any, left: Any, right: Any, both: Any, shifts: Any, width: Any) -> Any:
    sums = cgutils.alloca_once_value(builder, _WORDS(None))
    with cgutils.for_range_slice(builder, _WORD(0), width, _WORD(VECTOR_WORDS)) as (first, _):
        for offset in range(0, VECTOR_WORDS, _WORDS.count):
            at = partial(_lane, builder, builder.gep(words, [builder.add(first, _WORD(offset))]), kind=_WORDS)
            common = builder.and_(builder.load(at(left), align=8), builder.load(at(right), align=8))
            builder.store(common, at(both), align=8)
            counts = _call(builder, f"llvm.ctpop.v{_WORDS.count}i64", _WORDS, common)
            if shifts is not None:
                counts = builder.shl(counts, builder.load(at(shifts), align=8))
            builder.store(builder.add(builder.load(sums), counts), sums)
    return _call(builder, f"llvm.vector.reduce.add.v{_WORDS.count}i64", _WORD, builder.load(sums))


@_instruction
def intersect(builder: Any, words: Any, left: Any, right: Any, both: Any, width: Any) -> Any:
    """Write `left & right` at `both`, and return how many bits that has.

    Those three are positions in `words`, and `width` is a whole number of vectors.
    """
    return _intersect(builder, words, left, right, both, None, width)


@_instruction
def intersect_weighted(
    builder: Any, words: Any, left: Any, right: Any, both: Any, shifts: Any, width: Any
) -> Any:
    """As `intersect`, but a bit of word j counts `1 << words[shifts + j]` times."""
    return _intersect(builder, words, left, right, both, shifts, width)
