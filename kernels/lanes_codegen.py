"""Teaches Numba the types, functions and operators of `lanes`, through its extension API."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr, models, register_model, type_callable

from skyfix.kernels import lanes
from skyfix.kernels.lanes import LANES

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(_INT, LANES)
_COMPLEXES = ir.ArrayType(_FLOATS, 2)  # real parts, then imaginary parts


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


floats, words, complexes = map(LanesType, (types.float32, types.uint32, types.complex64))
_IR_TYPES = {floats: _FLOATS, words: _WORDS, complexes: _COMPLEXES}


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, _IR_TYPES[kind])


class _Emitter:
    """The IR builder of one call, with the moves that several operations share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir = context, builder
        self.kinds, self.result, self.values = signature.args, signature.return_type, values

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        return self.ir.shuffle_vector(first, second, ir.Constant(_WORDS, list(picks)))

    def broadcast(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
        return self.shuffle(self.ir.insert_element(empty, scalar, _INT(0)), empty, [0] * LANES)

    def zip(self, first: Any, second: Any) -> list[Any]:
        picks = [lane + side for lane in range(LANES) for side in (0, LANES)]
        return [self.shuffle(first, second, half) for half in (picks[:LANES], picks[LANES:])]

    def unzip(self, first: Any, second: Any) -> Any:
        return self.join(*(self.shuffle(first, second, range(i, 2 * LANES, 2)) for i in (0, 1)))

    def join(self, real: Any, imag: Any) -> Any:
        return cgutils.pack_array(self.ir, [real, imag])

    def parts(self, index: int) -> list[Any]:
        """An argument as one vector, or two if it is complex; scalars are broadcast."""
        kind, value = self.kinds[index], self.values[index]
        if isinstance(kind, LanesType):
            return cgutils.unpack_tuple(self.ir, value, 2) if kind == complexes else [value]
        if isinstance(kind, types.Complex):
            value = self.context.cast(self.ir, value, kind, types.complex64)
            return [self.broadcast(part) for part in cgutils.unpack_tuple(self.ir, value, 2)]
        dtype = types.uint32 if self.result == words else types.float32
        return [self.broadcast(self.context.cast(self.ir, value, kind, dtype))]

    def integer(self, index: int) -> Any:
        return self.context.cast(self.ir, self.values[index], self.kinds[index], types.intp)

    def pointer(self, index: int, start: Any, vector: int = 0) -> Any:
        """The address of a vector in an array argument, counted from an element."""
        array = self.context.make_array(self.kinds[index])(
            self.context, self.ir, self.values[index]
        )
        first = self.ir.bitcast(self.ir.gep(array.data, [start]), _FLOATS.as_pointer())
        return self.ir.gep(first, [_INT(vector)])

    def llvm(self, name: str, *vectors: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(self.ir.module, kind, f"llvm.{name}.v16f32")
        return self.ir.call(function, vectors)


def _define(
    function: Any, typer: Callable[..., Any], emit: Callable[[_Emitter], Any], *overloads: Any
) -> None:
    """Give Numba a function's result type, and its code for each tuple of argument types."""
    type_callable(function)(lambda context: typer)
    for kinds in overloads:
        lower_builtin(function, *kinds)(lambda *call: emit(_Emitter(*call)))


def _define_fixed(function: Any, result: Any, emit: Callable[[_Emitter], Any], *kinds: Any) -> None:
    """Define a function of one or two lanes whose types never vary."""

    def typer(first: Any, second: Any = None) -> Any:
        return result if (first, second)[: len(kinds)] == kinds else None

    _define(function, typer, emit, kinds)


# Memory


def _lanes_in(array: Any) -> LanesType | None:
    if isinstance(array, types.Array) and array.ndim == 1 and array.layout == "C":
        return {types.float32: floats, types.complex64: complexes}.get(array.dtype)
    return None


def _load(e: _Emitter) -> Any:
    def vector(index: int) -> Any:
        return e.ir.load(e.pointer(0, e.integer(1), index), align=4)

    return e.unzip(vector(0), vector(1)) if e.result == complexes else vector(0)


def _store(e: _Emitter) -> Any:
    parts = e.parts(2)
    for index, vector in enumerate(e.zip(*parts) if len(parts) == 2 else parts):
        e.ir.store(vector, e.pointer(0, e.integer(1), index), align=4)
    return e.context.get_dummy_value()


def _transpose(e: _Emitter) -> Any:
    def row_pointer(array: int, row: int) -> Any:
        start, step = e.integer(array + 1), e.integer(array + 2)
        return e.pointer(array, e.ir.add(start, e.ir.mul(step, step.type(row))))

    rows = [e.ir.load(row_pointer(0, row), align=4) for row in range(LANES)]
    for _ in range(4):  # four perfect shuffles of 256 elements swap the row and column bits
        rows = [half for row in range(8) for half in e.zip(rows[row], rows[row + 8])]
    for row, vector in enumerate(rows):
        e.ir.store(vector, row_pointer(3, row), align=4)
    return e.context.get_dummy_value()


_PLACE = (types.Array, types.Integer)
_define(lanes.load, lambda array, start: _lanes_in(array), _load, _PLACE)
_define(
    lanes.store,
    lambda array, start, value: types.none if _lanes_in(array) == value else None,
    _store,
    (*_PLACE, LanesType),
)
_define(
    lanes.transpose,
    lambda a, i, j, b, k, m: types.none if _lanes_in(a) == _lanes_in(b) == floats else None,
    _transpose,
    (*_PLACE, types.Integer) * 2,
)


# Making and taking apart


def _total(e: _Emitter) -> Any:
    vector = e.values[0]
    for distance in (8, 4, 2, 1):
        partners = e.shuffle(vector, vector, [lane ^ distance for lane in range(LANES)])
        vector = e.ir.fadd(vector, partners)
    return e.ir.fpext(e.ir.extract_element(vector, _INT(0)), ir.DoubleType())


_define(lanes.splat, lambda value: floats, lambda e: e.parts(0)[0], (types.Number,))
_define(lanes.lane_numbers, lambda: words, lambda e: ir.Constant(_WORDS, list(range(LANES))), ())
_define_fixed(lanes.join, complexes, lambda e: e.join(*e.values), floats, floats)
_define_fixed(lanes.unzip, complexes, lambda e: e.unzip(*e.values), floats, floats)
_define_fixed(lanes.total, types.float64, _total, floats)
_define_fixed(lanes.to_floats, floats, lambda e: e.ir.uitofp(e.values[0], _FLOATS), words)
_define_fixed(lanes.as_floats, floats, lambda e: e.ir.bitcast(e.values[0], _FLOATS), words)
_define_fixed(lanes.as_words, words, lambda e: e.ir.bitcast(e.values[0], _WORDS), floats)


@infer_getattr
class _Parts(AttributeTemplate):  # type: ignore[misc]
    key = complexes

    def generic_resolve(self, kind: LanesType, name: str) -> LanesType | None:
        return floats if name in ("real", "imag") else None


lower_getattr(complexes, "real")(lambda _, builder, kind, z: builder.extract_value(z, 0))
lower_getattr(complexes, "imag")(lambda _, builder, kind, z: builder.extract_value(z, 1))


# Arithmetic


def _define_operator(name: str, on_floats: str | None, on_words: str | None) -> None:
    """Define a binary operator and its in-place form, given its LLVM instructions."""

    def typer(left: Any, right: Any) -> LanesType | None:
        pair = (left, right)
        if not any(isinstance(kind, LanesType) for kind in pair):
            return None
        if words in pair:
            whole = all(kind == words or isinstance(kind, types.Integer) for kind in pair)
            return words if whole and on_words else None
        is_complex = [kind == complexes or isinstance(kind, types.Complex) for kind in pair]
        if all(is_complex):
            return complexes if name in ("add", "sub", "mul") else None
        if any(is_complex):
            return complexes if name == "mul" else None
        return floats if on_floats else None

    def emit(e: _Emitter) -> Any:
        apply = getattr(e.ir, str(on_words if e.result == words else on_floats))
        apply = apply if e.result == words else partial(apply, flags=("contract",))
        left, right = e.parts(0), e.parts(1)
        if e.result != complexes:
            return apply(left[0], right[0])
        if name == "mul" and len(left) == len(right):
            (a, b), (c, d) = left, right
            real = e.ir.fsub(apply(a, c), apply(b, d), flags=("contract",))
            return e.join(real, e.ir.fadd(apply(a, d), apply(b, c), flags=("contract",)))
        return e.join(apply(left[0], right[0]), apply(left[-1], right[-1]))

    pairs = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]
    for spelling in (f"__{name}__", f"__i{name}__"):
        _define(getattr(operator, spelling), typer, emit, *pairs)


_define_operator("add", "fadd", "add")
_define_operator("sub", "fsub", "sub")
_define_operator("mul", "fmul", None)
_define_operator("truediv", "fdiv", None)
_define_operator("and", None, "and_")
_define_operator("or", None, "or_")
_define_operator("xor", None, "xor")
_define_operator("lshift", None, "shl")
_define_operator("rshift", None, "lshr")


def _first_if(comparison: str) -> Callable[[_Emitter], Any]:
    return lambda e: e.ir.select(e.ir.fcmp_ordered(comparison, *e.values), *e.values)


_define_fixed(operator.neg, floats, lambda e: e.ir.fneg(e.values[0]), floats)
_define_fixed(abs, floats, lambda e: e.llvm("fabs", *e.values), floats)
_define_fixed(lanes.root, floats, lambda e: e.llvm("sqrt", *e.values), floats)
_define_fixed(lanes.nearest, floats, lambda e: e.llvm("rint", *e.values), floats)
_define_fixed(lanes.larger, floats, _first_if(">"), floats, floats)
_define_fixed(lanes.smaller, floats, _first_if("<"), floats, floats)


def _fused(e: _Emitter) -> Any:
    numbers = [
        e.context.cast(e.ir, *each, types.float64) for each in zip(e.values, e.kinds, strict=True)
    ]
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
    return e.ir.call(cgutils.get_or_insert_function(e.ir.module, kind, "llvm.fmuladd.f64"), numbers)


_define(lanes.fused, lambda a, b, c: types.float64, _fused, (types.Number,) * 3)
