"""A Numba type for a SIMD vector of float32, one robot a lane.

LLVM does not vectorise the kernel across robots by itself (it has loops inside loops), so it is given vectors.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
FLOAT, INT = ir.FloatType(), ir.IntType(32)
VECTOR = ir.VectorType(FLOAT, WIDTH)


class Lanes(types.Type):
    """WIDTH floats."""


class Mask(types.Type):
    """WIDTH booleans."""


class Rows(types.Type):
    """A pointer to float32 whose items read as Lanes: WIDTH floats in a row or, if `shared`, one float for all."""

    def __init__(self, shared: bool) -> None:
        super().__init__(f"Rows({shared})")
        self.shared = shared


lanes, mask = Lanes("Lanes"), Mask("Mask")
for _type, _llvm in ((Lanes, VECTOR), (Mask, ir.VectorType(ir.IntType(1), WIDTH)), (Rows, FLOAT.as_pointer())):
    register_model(_type)(lambda manager, front, llvm=_llvm: models.PrimitiveModel(manager, front, llvm))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == lanes:
        return value
    first = builder.insert_element(VECTOR(ir.Undefined), context.cast(builder, value, kind, types.float32), INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, WIDTH)(None))


def _define(function: Callable, arity: int, result: Any, emit: Callable) -> None:
    """Teach Numba `function` on Lanes, with plain numbers widened to match."""

    def result_of(*kinds: Any) -> Any:
        return result if lanes in kinds and all(k == lanes or isinstance(k, types.Number) for k in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(args, signature.args, strict=True)))

    type_callable(function)(lambda _: (lambda a: result_of(a)) if arity == 1 else (lambda a, b: result_of(a, b)))
    for kinds in [(Lanes,)] if arity == 1 else [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(function, *kinds)(lower)


def _sqrt(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(VECTOR, [VECTOR]), name), [x])


FUSE = ("contract",)  # allow fused multiply-add, and nothing that would hide a NaN
_define(operator.add, 2, lanes, lambda b, x, y: b.fadd(x, y, flags=FUSE))
_define(operator.sub, 2, lanes, lambda b, x, y: b.fsub(x, y, flags=FUSE))
_define(operator.mul, 2, lanes, lambda b, x, y: b.fmul(x, y, flags=FUSE))
_define(operator.truediv, 2, lanes, lambda b, x, y: b.fdiv(x, y))
_define(operator.neg, 1, lanes, lambda b, x: b.fneg(x))
_define(operator.gt, 2, mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define(operator.lt, 2, mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define(math.sqrt, 1, lanes, _sqrt)


def where(condition: Any, yes: Any, no: Any) -> Any:
    return yes if condition else no


def some(condition: Any) -> bool:
    """Whether the condition holds for any robot in hand."""
    return condition


@intrinsic
def _select(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *(_widen(context, builder, args[i], signature.args[i]) for i in (1, 2)))

    return lanes(condition, yes, no), emit


@intrinsic
def _any(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(condition), emit


@overload(where, strict=False)
def _where(condition: Any, yes: Any, no: Any) -> Callable:
    return (lambda condition, yes, no: _select(condition, yes, no)) if condition == mask else where


@overload(some, strict=False)
def _some(condition: Any) -> Callable:
    return (lambda condition: _any(condition)) if condition == mask else some


@intrinsic
def rows(_: Any, array: Any) -> Any:
    """A C-contiguous float32 array as Rows: [rows, WIDTH] holds a value per lane, [rows] one for all lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return Rows(shared=array.ndim == 1)(array), emit


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(args[0] if signature.args[0].shared else builder.bitcast(args[0], VECTOR.as_pointer()), [row])


type_callable(operator.getitem)(lambda _: lambda memory, row: lanes if isinstance(memory, Rows) else None)
type_callable(operator.setitem)(lambda _: lambda memory, row, value: types.none if isinstance(memory, Rows) else None)


@lower_builtin(operator.getitem, Rows, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _address(context, builder, signature, args)
    if signature.args[0].shared:
        return _widen(context, builder, builder.load(address), types.float32)
    return builder.load(address, align=4)


@lower_builtin(operator.setitem, Rows, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = _widen(context, builder, args[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, args), align=4)
    return context.get_dummy_value()
