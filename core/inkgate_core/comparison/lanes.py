"""Sixteen numbers that kernels handle as one. LLVM maps them to any CPU's vector unit.

The compiler's own vectoriser gives up on loops as short as a diagonal of a DTW band. These
operations exist only inside kernels, and check no bounds: callers pad their arrays by LANES.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_SUMS = ir.VectorType(ir.IntType(32), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)


class _Lanes(types.Type):
    pass


_floats, _sums = _Lanes("FloatLanes"), _Lanes("SumLanes")


@register_model(_Lanes)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _Lanes) -> Any:
    return models.PrimitiveModel(manager, kind, _SUMS if kind == _sums else _FLOATS)  # type: ignore[no-untyped-call]


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A definition takes the types of the arguments, and gives the signature and the emitter."""
    return intrinsic(definition)


def _address(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


@_operation
def zeros(_: Any) -> Any:
    """Start a sum of whole numbers."""
    return _sums(), lambda *_: ir.Constant(_SUMS, None)


@_operation
def add_squared_gaps(_: Any, total: Any, array: Any, here: Any, there: Any) -> Any:
    """Add (array[here + k] − array[there + k])² to each lane k, from an array of int8."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[1])
        a, b = (builder.load(_address(builder, source, at, _BYTES), align=1) for at in values[2:])
        gap = builder.sub(builder.sext(a, _SUMS), builder.sext(b, _SUMS))
        return builder.add(values[0], builder.mul(gap, gap))

    return _sums(_sums, array, types.intp, types.intp), emit


@_operation
def add_root(_: Any, total: Any, square: Any) -> Any:
    """Give total + √square."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        root = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")  # type: ignore[no-untyped-call]
        return builder.fadd(values[0], builder.call(root, [builder.sitofp(values[1], _FLOATS)]))

    return _floats(_floats, _sums), emit


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """Read array[index : index + LANES], from an array of float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        return builder.load(_address(builder, source, values[1], _FLOATS), align=4)

    return _floats(array, types.intp), emit


@_operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write array[index : index + LANES], to an array of float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = context.make_array(array)(context, builder, values[0])
        builder.store(values[2], _address(builder, target, values[1], _FLOATS), align=4)

    return types.void(array, types.intp, _floats), emit


@_operation
def least(_: Any, a: Any, b: Any) -> Any:
    """Give the smaller number in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _floats(_floats, _floats), emit
