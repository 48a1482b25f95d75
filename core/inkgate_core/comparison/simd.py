"""These SIMD operations act on vectors of 16 numbers, which LLVM maps to any CPU's registers.

The compiler's own vectoriser gives up on a loop in which each turn needs the last, as in DTW. These
operations exist only in compiled code, and check no bounds: callers pad their arrays by WIDTH.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_WHOLE = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_SUMS = ir.VectorType(_WHOLE, WIDTH)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * WIDTH)


class _Vector(types.Type):
    """The numba type of a vector, of floats or of whole numbers."""

    pass


_floats, _sums = _Vector("FloatVector"), _Vector("SumVector")


@register_model(_Vector)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _Vector) -> Any:
    return models.PrimitiveModel(manager, kind, _SUMS if kind == _sums else _FLOATS)  # type: ignore[no-untyped-call]


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation, which maps its arguments' types to a signature and a code emitter."""
    return intrinsic(definition)


def _address(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _constants(values: Iterable[int]) -> Any:
    return ir.Constant(_SUMS, list(values))


@_operation
def zeros(_: Any) -> Any:
    """Start a sum of whole numbers."""
    return _sums(), lambda *_: ir.Constant(_SUMS, None)


@_operation
def infinities(_: Any) -> Any:
    """Give infinity in each element."""
    return _floats(), lambda *_: ir.Constant(_FLOATS, [math.inf] * WIDTH)


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """Read array[index : index + WIDTH], counting through all rows of int32 or float32."""
    kind, vector = (_floats, _FLOATS) if array.dtype == types.float32 else (_sums, _SUMS)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        return builder.load(_address(builder, source, values[1], vector), align=4)

    return kind(array, types.intp), emit


@_operation
def backwards(_: Any, vector: Any, lanes: Any) -> Any:
    """Give the first elements in reverse, each repeated for all of a tuple of lanes."""
    order = [k // len(lanes) for k in reversed(range(WIDTH))]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[0], _constants(order))

    return vector(vector, lanes), emit


@_operation
def add_squared_gaps(_: Any, total: Any, here: Any, there: Any) -> Any:
    """Add to each element the squared distance between two points, each packed as two int16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (builder.bitcast(points, _PAIRS) for points in values[1:])
        gaps = builder.sext(builder.sub(a, b), ir.VectorType(_WHOLE, 2 * WIDTH))
        squares = builder.mul(gaps, gaps)
        x, y = (
            builder.shuffle_vector(squares, squares, _constants(range(axis, 2 * WIDTH, 2)))
            for axis in (0, 1)
        )
        return builder.add(values[0], builder.add(x, y))

    return _sums(_sums, _sums, _sums), emit


@_operation
def root(_: Any, square: Any) -> Any:
    """Give the square root of each element of a sum."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        sqrt = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32")  # type: ignore[no-untyped-call]
        return builder.call(sqrt, [builder.sitofp(values[0], _FLOATS)])

    return _floats(_sums), emit


@_operation
def shifted(_: Any, vector: Any, following: Any, lanes: Any) -> Any:
    """Drop an element for each of a tuple of lanes, and append as many from the following."""
    order = range(len(lanes), len(lanes) + WIDTH)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[1], _constants(order))

    return _floats(_floats, _floats, lanes), emit


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write array[index : index + WIDTH], to an array of float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = context.make_array(array)(context, builder, values[0])
        builder.store(values[2], _address(builder, target, values[1], _FLOATS), align=4)

    return types.void(array, types.intp, _floats), emit


@_operation
def add(_: Any, a: Any, b: Any) -> Any:
    """Give the sum in each element."""
    return _floats(_floats, _floats), lambda _, builder, __, values: builder.fadd(*values)


@_operation
def least(_: Any, a: Any, b: Any) -> Any:
    """Give the smaller number in each element."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _floats(_floats, _floats), emit
