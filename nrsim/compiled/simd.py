"""Short float32 vectors that stay in registers, for use inside kernels.

numba vectorises only innermost loops, through memory, which leaves the beam kernels several times slower than the
processor allows. These values add, subtract and multiply with each other and with scalars, and `vector[i]` reads a
lane. LLVM maps them to the registers of whatever processor it compiles for. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
# The lanes that one sum of a kernel may take, for eight such sums to fit the registers. It changes no result.
WIDE = 2 * LANES if binding.get_host_cpu_features().get("avx512f") else LANES


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _floats(kind.width))


def _floats(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(_floats(1), None), scalar, ir.IntType(32)(0))
    return _pick(builder, single, single, [0] * width)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, array_type, array, index), _floats(count).as_pointer()
    )


def _addressable(array: Any, index: Any) -> bool:
    return array.layout == "C" and array.dtype in (types.float32, types.complex64) and len(index) == array.ndim


def _loader(count: int, width: int, each: int = 1) -> Callable[..., Any]:
    def load(_: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            loaded = builder.load(_pointer(context, builder, signature, values, count), align=4, typ=_floats(count))
            return _pick(builder, loaded, loaded, [lane // each % count for lane in range(width)])

        return (Vector(width)(array, index), build) if _addressable(array, index) else None

    return intrinsic(load)


def _zeros(width: int) -> Callable[..., Any]:
    return intrinsic(lambda _: (Vector(width)(), lambda *_: ir.Constant(_floats(width), [0.0] * width)))


# Each takes (array, index tuple) and reads consecutive floats; a complex64 is two of them.
load32 = _loader(32, 32)
load16 = _loader(16, 16)
load8 = _loader(8, 8)
load_wide = _loader(WIDE, WIDE)
load4 = _loader(4, 4)
load4_repeated = _loader(4, 16)
load2_repeated = _loader(2, 8)
load2_spread = _loader(2, 16, each=8)
zeros32 = _zeros(32)
zeros16 = _zeros(16)
zeros8 = _zeros(8)
zeros_wide = _zeros(WIDE)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values, vector.width), align=4)
        return context.get_dummy_value()

    return (types.void(array, index, vector), build) if _addressable(array, index) else None


@intrinsic
def times_j(_: Any, vector: Any) -> Any:
    """Multiply by the imaginary unit, with the lanes read as (real, imaginary) pairs."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [lane - 1 if lane % 2 else vector.width + lane + 1 for lane in range(vector.width)]
        return _pick(builder, values[0], builder.fneg(values[0]), lanes)

    return vector(vector), build


@intrinsic
def fold(_: Any, first: Any, second: Any) -> Any:
    """The sums of neighbouring lanes: those of the first vector, and then those of the second."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        even, odd = (_pick(builder, values[0], values[1], list(range(start, 2 * first.width, 2))) for start in range(2))
        return builder.fadd(even, odd)

    return first(first, second), build


@intrinsic
def halves(_: Any, vector: Any) -> Any:
    """The sum of its first half and its second."""
    width = vector.width // 2

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low, high = (_pick(builder, values[0], values[0], list(range(at, at + width))) for at in (0, width))
        return builder.fadd(low, high)

    return Vector(width)(vector), build


def _define(operation: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = signature.return_type.width
        left, right = (_as_vector(context, builder, *pair, width) for pair in zip(values, signature.args, strict=True))
        return getattr(builder, instruction)(left, right, flags=("contract",))

    type_callable(operation)(lambda _: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *operands)(build)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
type_callable(operator.getitem)(lambda _: lambda vector, lane: types.float32 if isinstance(vector, Vector) else None)
lower_builtin(operator.getitem, Vector, types.Integer)(lambda _, builder, __, values: builder.extract_element(*values))
