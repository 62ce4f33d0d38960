"""A vector of 16 floats as a Numba value. LLVM maps it to the registers of any processor.

Plain loops over 16 columns are not vectorised, and run at half the speed of SciPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from pcakit.runtime.arrays import Array

LANE_COUNT = 16
CACHE_LINE_BYTES = 64


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache the code where a directory is writable."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


def allocate_panels(panel_count: int, row_count: int, dtype: type) -> Array:
    """Zeros of shape (panel_count, row_count, LANE_COUNT), each row aligned to a cache line."""
    size = panel_count * row_count * LANE_COUNT * np.dtype(dtype).itemsize
    buffer = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype).reshape(panel_count, row_count, LANE_COUNT)


@compile_kernel
def flush_run(run: Array, total: Array) -> None:
    """Add the panel `run` to its float64 `total`, and clear it."""
    source, target = run.reshape(-1), total.reshape(-1)
    for index in range(len(source)):
        target[index] += source[index]
        source[index] = 0


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANE_COUNT))


def get_row_pointer(context: Any, builder: Any, kind: Any, panel: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, panel).data
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index], source_etype=vector)


def emit_multiply_add(builder: Any, element: Any, vector: Any, addend: Any) -> Any:
    first = builder.insert_element(ir.Constant(vector.type, None), element, cgutils.int32_t(0))
    indices = ir.Constant(ir.VectorType(cgutils.int32_t, LANE_COUNT), None)
    product = builder.fmul(
        builder.shuffle_vector(first, first, indices), vector, flags=["contract"]
    )
    return builder.fadd(product, addend, flags=["contract"])


@intrinsic
def load_row(typing_context: Any, panel: Any, index: Any) -> Any:
    """panel[index], for a contiguous panel of LANE_COUNT columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = get_row_pointer(context, builder, panel, *arguments[:2])
        return builder.load(pointer, align=4, typ=context.get_value_type(signature.return_type))

    return Lanes(panel.dtype)(panel, types.intp), generate


@intrinsic
def store_row(typing_context: Any, panel: Any, index: Any, value: Any) -> Any:
    """panel[index] = value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = get_row_pointer(context, builder, panel, *arguments[:2])
        builder.store(arguments[2], pointer, align=4)
        return context.get_dummy_value()

    return types.void(panel, types.intp, value), generate


@intrinsic
def create_zeros(typing_context: Any, panel: Any) -> Any:
    """A row of zeros in the precision of `panel`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(panel.dtype)(panel), generate


@intrinsic
def multiply_add(typing_context: Any, scalar: Any, vector: Any, addend: Any) -> Any:
    """scalar · vector + addend, with `scalar` converted to the precision of the vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.cast(builder, arguments[0], scalar, vector.dtype)
        return emit_multiply_add(builder, element, *arguments[1:])

    return vector(scalar, vector, addend), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading array.flat[index] into the second-level cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        int32 = cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        is_write, locality, is_data = int32(0), int32(2), int32(1)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        builder.call(function, [address, is_write, locality, is_data])
        return context.get_dummy_value()

    return types.void(array, index), generate
