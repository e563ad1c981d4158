# mypy: allow-untyped-defs
"""Float32 vectors for Numba kernels. LLVM spreads a vector of any width over the registers that the CPU has.

Offsets count floats from the start of a C-ordered array, and are not checked. A width is given as ``lanes(n)``,
because the length of a tuple is part of its type and so is known when compiling.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model

from mmgait_hf.ops.jit import jit

_features = set((vars(config)["CPU_FEATURES"] or binding.get_host_cpu_features().flatten()).split(","))
REGISTER_FLOATS = 16 if "+avx512f" in _features else 8 if {"+avx2", "+fma"} <= _features else 0
"""Floats in one register; 0 on processors that these kernels were not measured on."""

_INNER_LOOP: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
inner_loop: Any = jit(**_INNER_LOOP)
"""Compiles a function that allocates nothing, without the reference counting that would dominate its loops."""


def lanes(width: int) -> tuple[bool, ...]:
    return (False,) * width


class Vector(types.Type):
    def __init__(self, width):
        self.llvm = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"float32x{width}")

    def __reduce__(self):
        return Vector, (self.llvm.count,)


register_model(Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm))


def _address(context, builder, signature, arguments, pointee):
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _repeat(builder, vector, scalar):
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.llvm.count)(None))


@intrinsic
def zeros(typing, width):
    vector = Vector(len(width))
    return vector(width), lambda *_: vector.llvm(None)


@intrinsic
def load(typing, array, offset, width):
    vector = Vector(len(width))

    def emit(context, builder, signature, arguments):
        return builder.load(_address(context, builder, signature, arguments, vector.llvm), align=4)

    return vector(array, types.intp, width), emit


@intrinsic
def load_scalar(typing, array, offset):
    def emit(context, builder, signature, arguments):
        return builder.load(_address(context, builder, signature, arguments, ir.FloatType()))

    return types.float32(array, types.intp), emit


@intrinsic
def store(typing, array, offset, vector):
    def emit(context, builder, signature, arguments):
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.llvm), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(typing, array, offset):
    """Start fetching a line into the second-level cache. An offset beyond the array is harmless."""

    def emit(context, builder, signature, arguments):
        address, word = _address(context, builder, signature, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.void(array, types.intp), emit


@intrinsic
def leaky_relu(typing, vector, slope):
    def emit(context, builder, signature, arguments):
        values, scaled = arguments[0], builder.fmul(arguments[0], _repeat(builder, vector, arguments[1]))
        return builder.select(builder.fcmp_ordered("<", values, vector.llvm(None)), scaled, values)

    return vector(vector, types.float32), emit


def _define(operation, instruction):
    """Define ``vector op vector`` and ``number op vector``. A product and a sum may fuse into one instruction."""

    @intrinsic
    def apply(typing, left, right):
        is_scalar = not isinstance(left, Vector)

        def emit(context, builder, signature, arguments):
            first = _repeat(builder, right, arguments[0]) if is_scalar else arguments[0]
            return getattr(builder, instruction)(first, arguments[1], flags=("contract",))

        return right(types.float32 if is_scalar else left, right), emit

    @overload(operation)
    def for_vectors(left, right):
        return (lambda left, right: apply(left, right)) if isinstance(right, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
