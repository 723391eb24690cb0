"""One resident thread of a stopped launch: its place, its registers, its variables, its memory."""

from typing import TYPE_CHECKING

import numpy as np

from warploom.arch.address_map import ACCUMULATOR_BASE, SHARED_BASE
from warploom.arch.config import WARP_SIZE
from warploom.arch.disassembly import REGISTER_NAMES
from warploom.arch.errors import InputError
from warploom.arch.isa import FLOAT_BASE, SHORT_REGISTERS
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.warps import EXITED
from warploom.tools.debug.expressions import Value, constant
from warploom.tools.debug.symbols import Variable
from warploom.tools.debug.types import NAMED, Type, pointer_to

if TYPE_CHECKING:
    from warploom.tools.debug.stoppable_grid import StoppableGrid

Index = tuple[int, ...]
_DIM3 = Type("dim3", 12, members={axis: (4 * n, NAMED["unsigned"]) for n, axis in enumerate("xyz")})
_REGISTERS = {name: n for n, name in enumerate(REGISTER_NAMES)}
_REGISTERS |= {
    f"{file}{n}": base + n for file, base in [("x", 0), ("f", FLOAT_BASE)] for n in range(32)
}
_LONGEST_READ = 1 << 16


class Thread:
    """Thread ``number`` among those resident in ``grid``."""

    def __init__(self, grid: "StoppableGrid", number: int) -> None:
        self.grid, self.number = grid, int(number)
        self.row, self.lane = divmod(self.number, WARP_SIZE)
        (x, y, _), n = grid.launch.block, self.number % (grid.per_block * WARP_SIZE)
        self.block: Index = tuple(grid.block_index[:, self.row, 0].tolist())
        self.index: Index = n % x, n // x % y, n // (x * y)

    def __str__(self) -> str:
        return f"block {self.block}, thread {self.index}".replace(", ", ",").replace("),t", "), t")

    @property
    def is_live(self) -> bool:
        """Whether it has not exited."""
        return self.grid.warps.state[self.row, self.lane] != EXITED

    @property
    def pc(self) -> int:
        """Of its next instruction."""
        return int(self.grid.pcs(self.row)[self.lane])

    def register(self, number: int) -> Value:
        """Those with the names of float registers as floats, and the others as ints."""
        if number >= (count := len(self.grid.executor.registers)):
            raise InputError(f"The kernel has only {count} registers.")
        bits = self.grid.executor.registers[number, self.row, self.lane].tobytes()
        return Value(
            NAMED["float" if FLOAT_BASE <= number < SHORT_REGISTERS else "int"], None, bits
        )

    def read(self, address: int, size: int) -> bytes:
        """Memory, through the thread's own windows."""
        try:
            if not 0 <= address <= address + size <= min(address + _LONGEST_READ, 2**32):
                raise InputError(f"Cannot read {size} bytes at address {address:#x}.")
            addresses = np.arange(address, address + size, dtype=np.uint32)
            return (
                self.grid.memory.load(np.full(size, self.number), addresses, 1)
                .astype(np.uint8)
                .tobytes()
                if size
                else b""
            )
        except Halt as halt:
            raise InputError(f"Cannot access memory at address {halt.address:#x}.") from None

    def value_of(self, variable: Variable) -> Value:
        """A struct that was passed to the kernel by value is found among its arguments."""
        if variable.offset is not None:
            base = int(self.grid.executor.registers[variable.register, self.row, self.lane])
            return Value(variable.type, base + variable.offset)
        in_kernel = variable.is_argument and self.grid.depth[self.number] == 1
        for argument in self.grid.launch.kernel.info.arguments if in_kernel else []:
            if argument.name == variable.name:
                return Value(variable.type, self.grid.packet["arguments"] + argument.offset)
        raise InputError(f"{variable.name} has no place in memory.")

    def look_up(self, name: str) -> Value:
        """A variable, an index, a ``$register``, ``$pc``, ``$shared`` or ``$accumulators``."""
        launch = self.grid.launch
        indices = {
            "threadIdx": self.index,
            "blockIdx": self.block,
            "blockDim": launch.block,
            "gridDim": launch.grid,
        }
        if name in indices:
            return Value(_DIM3, None, np.array(indices[name], "<u4").tobytes())
        if variable := self.grid.symbols.find(name, self.pc):
            return self.value_of(variable)
        if name == "warpSize":
            return constant(WARP_SIZE)
        if name[0] == "$" and name[1:] in _REGISTERS:
            return self.register(_REGISTERS[name[1:]])
        pointers = {"$shared": SHARED_BASE, "$accumulators": ACCUMULATOR_BASE, "$pc": self.pc}
        if name in pointers:
            return constant(pointers[name], pointer_to(NAMED["void" if name == "$pc" else "float"]))
        if (address := launch.kernel.module.binary.symbols.get(name, 0)) >= SHARED_BASE:
            raise InputError(f"The type of {name} is not known: try ((float*){address:#x})[0].")
        raise InputError(f'No symbol "{name}" in current context.')
