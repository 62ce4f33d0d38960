"""A group of rows of lanes as one Numba value, as many as the vector registers hold."""

from typing import Any

from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from pcakit.backends.kernels.lanes import LANE_COUNT, Lanes, emit_multiply_add, get_row_pointer

MAX_GROUP_ROWS = 12  # each needs a general register for its address
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 2048 if "+avx512f" in _FEATURES else 512  # of all the vector registers


def get_group_size(itemsize: int) -> int:
    """A quarter of the registers is left for the operands."""
    return min(REGISTER_BYTES * 3 // 4 // (LANE_COUNT * itemsize), MAX_GROUP_ROWS)


@intrinsic
def load_group(typing_context: Any, panel: Any) -> Any:
    """The first rows of `panel`."""
    group = types.UniTuple(Lanes(panel.dtype), get_group_size(panel.dtype.bitwidth // 8))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(group.dtype)
        pointers = _get_row_pointers(context, builder, panel, arguments[0], len(group))
        rows = [builder.load(pointer, align=4, typ=lanes) for pointer in pointers]
        return cgutils.pack_array(builder, rows)

    return group(panel), generate


@intrinsic
def store_group(typing_context: Any, panel: Any, group: Any) -> Any:
    """Write `group` to the first rows of `panel`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _get_row_pointers(context, builder, panel, arguments[0], len(group))
        for row, pointer in zip(cgutils.unpack_tuple(builder, arguments[1]), pointers, strict=True):
            builder.store(row, pointer, align=4)
        return context.get_dummy_value()

    return types.void(panel, group), generate


@intrinsic
def add_outer(typing_context: Any, values: Any, column: Any, vector: Any, group: Any) -> Any:
    """group + values[:, column] ⊗ vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = _load_column(context, builder, signature, arguments)
        rows = cgutils.unpack_tuple(builder, arguments[3])
        sums = [
            emit_multiply_add(builder, cell, arguments[2], row)
            for cell, row in zip(cells, rows, strict=True)
        ]
        return cgutils.pack_array(builder, sums)

    return group(values, types.intp, vector, group), generate


@intrinsic
def add_inner(typing_context: Any, values: Any, column: Any, vector: Any, group: Any) -> Any:
    """vector + values[:, column] @ group."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells, total = _load_column(context, builder, signature, arguments), arguments[2]
        for cell, row in zip(cells, cgutils.unpack_tuple(builder, arguments[3]), strict=True):
            total = emit_multiply_add(builder, cell, row, total)
        return total

    return vector(values, types.intp, vector, group), generate


def _get_row_pointers(context: Any, builder: Any, kind: Any, panel: Any, count: int) -> list[Any]:
    indices = (context.get_constant(types.intp, index) for index in range(count))
    return [get_row_pointer(context, builder, kind, panel, index) for index in indices]


def _load_column(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """A cell for each row of the group, in its precision. The last row of `values` is repeated
    where they are too few."""
    kind, _, vector, group = signature.args
    values = context.make_array(kind)(context, builder, arguments[0])
    last = builder.sub(builder.extract_value(values.shape, 0), cgutils.intp_t(1))
    cells = []
    for index in map(cgutils.intp_t, range(len(group))):
        row = builder.select(builder.icmp_signed("<", index, last), index, last)
        pointer = cgutils.get_item_pointer(context, builder, kind, values, [row, arguments[1]])
        cells.append(context.cast(builder, builder.load(pointer), kind.dtype, vector.dtype))
    return cells
