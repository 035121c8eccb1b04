"""A numba type for SIMD vectors of float32, and its intrinsics.

A full vector has `LANE_COUNT` lanes: one per point of a leaf, or one per query of a batch. A strip
is a vector of `STRIP_WIDTH` lanes. Some intrinsics reinterpret the lanes as 32-bit integers.

LLVM maps the type to the host's vector registers. Its auto-vectorizer is not enough: it keeps
running sums in memory, and cannot convert a comparison to a bit mask.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 64
_CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Sized so that the running sums of two queries use half of the AVX2 or NEON registers.
STRIP_WIDTH = LANE_COUNT if "+avx512f" in _CPU_FEATURES else 32

Lanes = Any  # For annotations: values of this type exist only in compiled code.


class _LanesType(types.Type):
    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        super().__init__(name=f"Lanes{lane_count}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), numba_type.lane_count))


def _get_int_vector_type(lane_count: int, bit_width: int = 32) -> Any:
    return ir.VectorType(ir.IntType(bit_width), lane_count)


def _bitcast_to_ints(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, _get_int_vector_type(vector.type.count))


def _call_llvm_intrinsic(builder: Any, name: str, vector: Any, return_type: Any = None) -> Any:
    function_type = ir.FunctionType(return_type or vector.type, [vector.type])
    mangled_name = f"llvm.{name}.v{vector.type.count}{vector.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, function_type, mangled_name)
    return builder.call(function, [vector])


def _get_pointer(context: Any, builder: Any, signature: Any, args: Any, vector_type: Any) -> Any:
    """Return a `vector_type` pointer to the flat offset `args[1]` of the array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector_type.as_pointer())


def _broadcast_scalar(builder: Any, value: Any, lane_count: int) -> Any:
    undefined_vector = ir.VectorType(value.type, lane_count)(ir.Undefined)
    vector = builder.insert_element(undefined_vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _get_int_vector_type(lane_count)(None))


def _define_constructors(lane_count: int) -> tuple[Any, Any]:
    """Return the load and splat intrinsics for vectors of `lane_count` lanes."""
    lanes_type = _LanesType(lane_count)
    vector_type = ir.VectorType(ir.FloatType(), lane_count)

    @intrinsic
    def load_lanes(_: Any, array: Any, offset: Any) -> Any:
        """Load from the flat `offset` of a contiguous array of float32 or of 32-bit words."""

        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = _get_pointer(context, builder, signature, args, vector_type)
            return builder.load(pointer, align=4, typ=vector_type)

        return lanes_type(array, types.int64), emit_ir

    @intrinsic
    def splat_lanes(_: Any, value: Any) -> Any:
        """Return a vector with `value` in every lane."""

        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _broadcast_scalar(builder, args[0], lane_count)

        return lanes_type(types.float32), emit_ir

    return load_lanes, splat_lanes


load_vector, splat_vector = _define_constructors(LANE_COUNT)
load_strip, splat_strip = _define_constructors(STRIP_WIDTH)


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Store a full vector or a strip at the flat `offset` of a contiguous array."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _get_pointer(context, builder, signature, args, args[2].type)
        builder.store(args[2], pointer, align=4)

    return types.void(array, types.int64, vector), emit_ir


@intrinsic
def count_differing_bits(_: Any, words: Any, word: Any, bit_mask: Any) -> Any:
    """Return popcount((words ^ word) & bit_mask) for each lane, as floats."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word_vector = _broadcast_scalar(builder, args[1], words.lane_count)
        mask_vector = _broadcast_scalar(builder, args[2], words.lane_count)
        differing_bits = builder.xor(_bitcast_to_ints(builder, args[0]), word_vector)
        counts = _call_llvm_intrinsic(builder, "ctpop", builder.and_(differing_bits, mask_vector))
        return builder.sitofp(counts, args[0].type)

    return words(words, types.uint32, types.uint32), emit_ir


@intrinsic
def accumulate_cross_terms(_: Any, sums: Any, words: Any, word: Any, is_product: Any) -> Any:
    """Add the cross terms of `words` and `word` to the 32-bit integer `sums`.

    Each word holds two 16-bit integers. A cross term is the product of two corresponding integers
    if `is_product`, and otherwise their minimum.
    """
    lane_count = words.lane_count

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int16_type = _get_int_vector_type(2 * lane_count, bit_width=16)
        int32_type = _get_int_vector_type(2 * lane_count)
        left = builder.bitcast(args[1], int16_type)
        right = builder.bitcast(_broadcast_scalar(builder, args[2], lane_count), int16_type)
        minima = builder.select(builder.icmp_signed("<", left, right), left, right)
        products = builder.mul(builder.sext(left, int32_type), builder.sext(right, int32_type))
        terms = builder.select(args[3], products, builder.sext(minima, int32_type))

        index_type = _get_int_vector_type(lane_count)
        indices = list(range(2 * lane_count))
        even_terms = builder.shuffle_vector(terms, terms, index_type(indices[0::2]))
        odd_terms = builder.shuffle_vector(terms, terms, index_type(indices[1::2]))
        result = builder.add(_bitcast_to_ints(builder, args[0]), builder.add(even_terms, odd_terms))
        return builder.bitcast(result, args[0].type)

    return sums(sums, words, types.uint32, types.boolean), emit_ir


@intrinsic
def subtract_cross_terms(_: Any, point_sums: Any, query_sum: Any, cross_terms: Any) -> Any:
    """Return point_sums + query_sum - 2 * cross_terms as floats, computed exactly in int32."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        query_sums = _broadcast_scalar(builder, args[1], point_sums.lane_count)
        totals = builder.add(_bitcast_to_ints(builder, args[0]), query_sums)
        terms = _bitcast_to_ints(builder, args[2])
        return builder.sitofp(builder.sub(totals, builder.add(terms, terms)), args[0].type)

    return point_sums(point_sums, types.uint32, cross_terms), emit_ir


@intrinsic
def reduce_min_max(_: Any, vector: Any) -> Any:
    """Return the minimum and the maximum of `vector`, ignoring NaN."""
    pair_type = types.UniTuple(types.float32, 2)

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        minimum = _call_llvm_intrinsic(builder, "vector.reduce.fmin", args[0], ir.FloatType())
        maximum = _call_llvm_intrinsic(builder, "vector.reduce.fmax", args[0], ir.FloatType())
        return context.make_tuple(builder, pair_type, [minimum, maximum])

    return pair_type(vector), emit_ir


@intrinsic
def mask_less_equal(_: Any, left: Any, right: Any) -> Any:
    """Return a bit mask of the lanes where `left <= right`. A comparison with NaN is false."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(left.lane_count))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(left, right), emit_ir


@intrinsic
def count_greater(_: Any, counts: Any, values: Any, limits: Any) -> Any:
    """Return the 32-bit integer `counts`, incremented in the lanes where `values > limits`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_greater = builder.fcmp_ordered(">", args[1], args[2])
        minus_ones = builder.sext(is_greater, _get_int_vector_type(counts.lane_count))
        result = builder.sub(_bitcast_to_ints(builder, args[0]), minus_ones)
        return builder.bitcast(result, args[0].type)

    return counts(counts, values, limits), emit_ir


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit_ir


@intrinsic
def find_lowest_bit(_: Any, mask: Any) -> Any:
    """Return the index of the lowest set bit. The result is undefined if `mask` is 0."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_zero_undefined = ir.IntType(1)(1)
        return builder.cttz(args[0], is_zero_undefined)

    return types.int64(types.int64), emit_ir


@intrinsic
def clear_lowest_bit(_: Any, mask: Any) -> Any:
    """Return `mask & (mask - 1)`, which in numba is a signed overflow if only bit 63 is set."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(args[0], builder.sub(args[0], args[0].type(1)))

    return types.int64(types.int64), emit_ir


def _overload_operator(function: Any, arity: int, emit_operation: Callable[..., Any]) -> None:
    """Overload `function` for vectors, so that one formula compiles for vectors and scalars."""

    def infer_unary_type(operand: Any) -> Any:
        return operand if isinstance(operand, _LanesType) else None

    def infer_binary_type(left: Any, right: Any) -> Any:
        return infer_unary_type(left) if left == right else None

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_operation(builder, *args)

    type_callable(function)(lambda _: infer_unary_type if arity == 1 else infer_binary_type)
    lower_builtin(function, *[_LanesType] * arity)(emit_ir)


def _emit_max(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_min(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


# The "contract" flag allows LLVM to emit fused multiply-add instructions.
_overload_operator(operator.add, 2, lambda builder, *args: builder.fadd(*args, flags=["contract"]))
_overload_operator(operator.mul, 2, lambda builder, *args: builder.fmul(*args, flags=["contract"]))
_overload_operator(operator.sub, 2, lambda builder, *args: builder.fsub(*args))
_overload_operator(max, 2, _emit_max)
_overload_operator(min, 2, _emit_min)
_overload_operator(abs, 1, lambda builder, vector: _call_llvm_intrinsic(builder, "fabs", vector))
_overload_operator(
    math.sqrt, 1, lambda builder, vector: _call_llvm_intrinsic(builder, "sqrt", vector)
)
