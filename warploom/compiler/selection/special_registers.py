"""PTX's special registers, such as ``%tid.x``, from the machine's control registers."""

from warploom.arch.isa import Csr
from warploom.compiler.backend.ir import ONES
from warploom.compiler.selection.builder import Builder, Words

_INDICES = {"tid": "THREAD", "ntid": "BLOCK_DIM", "ctaid": "BLOCK", "nctaid": "GRID_DIM"}
_CSRS = {
    f"%{name}.{axis}": Csr[f"{csr}_{axis.upper()}"]
    for name, csr in _INDICES.items()
    for axis in "xyz"
}
_CSRS |= {"%laneid": Csr.LANE, "%warpid": Csr.WARP, "%smid": Csr.CORE}
_CSRS |= {"%clock": Csr.CLOCK, "%clock64": Csr.CLOCK, "%total_smem_size": Csr.SHARED_BYTES}

#: Each mask of lanes is some bits, shifted left by the thread's own lane and perhaps inverted.
_LANE_MASKS = {
    "%lanemask_eq": (1, 0),
    "%lanemask_ge": (ONES, 0),
    "%lanemask_gt": (ONES - 1, 0),
    "%lanemask_lt": (ONES, ONES),
    "%lanemask_le": (ONES - 1, ONES),
}
_NANOSECONDS_A_CYCLE = 2


def special_register(builder: Builder, name: str) -> Words | None:
    """The register as 64 bits, or None if there is no such register."""
    if name in _CSRS:
        return builder.op("csrr", constant=_CSRS[name]), 0
    if name in _LANE_MASKS:
        bits, inverted = _LANE_MASKS[name]
        shifted = builder.op("sll", bits, builder.op("csrr", constant=Csr.LANE))
        return builder.op("xor", shifted, inverted), 0
    if name in ("%globaltimer", "%globaltimer_lo", "%globaltimer_hi"):
        cycles = builder.op("csrr", constant=Csr.CLOCK)
        low, high = (builder.op(op, cycles, _NANOSECONDS_A_CYCLE) for op in ("mul", "mulhu"))
        return (high, 0) if name.endswith("hi") else (low, high)
    return (0, 0) if name == "%clock_hi" else None  # The clock has 32 bits.
