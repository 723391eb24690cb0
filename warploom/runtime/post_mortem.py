"""After the GPU has halted: read the fault and warp registers, and say what happened where."""

import itertools
from collections.abc import Iterator, Mapping

from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.errors import Error, KernelFault, LaunchError, Timeout
from warploom.arch.isa import BY_NAME, lacking
from warploom.arch.port import Port
from warploom.arch.registers import PLACE, Fault, Register, WarpState
from warploom.runtime.launch import Launch

_CAUSES = {
    Fault.OUTSIDE_MEMORY: "access outside memory",
    Fault.MISALIGNED: "misaligned access",
    Fault.STACK_OVERFLOW: "stack overflow",
    Fault.ILLEGAL_INSTRUCTION: "illegal instruction",
    Fault.ASSERTION: "assertion failed",
    Fault.TRAP: "trap",
    Fault.DEADLOCK: "deadlock: a shuffle, vote or barrier waits for threads that can never come",
}
_HAS_ADDRESS = (Fault.OUTSIDE_MEMORY, Fault.MISALIGNED, Fault.STACK_OVERFLOW)
_DOING = {
    WarpState.RUNNING: "running",
    WarpState.AT_BARRIER: "at a barrier",
    WarpState.AT_WAIT: "waiting for an engine",
}


def explain_fault(port: Port, config: Config, batch: Mapping[int, Launch], limit: int) -> Error:
    """The error to raise. ``batch`` has the launches in flight, by their arguments' address."""
    fault = Fault(port.read(Register.FAULT_KIND))
    if fault is Fault.TIMEOUT:
        return _timeout(port, config, batch, limit)
    if fault is Fault.BAD_LAUNCH:
        return LaunchError("the GPU refused a launch: is the config the one it was built with?")
    if fault is Fault.BUS_ERROR:
        return _bus_error(batch)

    place, pc = port.read(Register.FAULT_PLACE), port.read(Register.FAULT_PC)
    port.write(Register.WARP_SELECT, place)
    launch = _launch(port, batch)
    x, y, _ = launch.block
    number = port.read(Register.WARP_INDEX) * WARP_SIZE + PLACE.unpack(place)["lane"]
    block, thread = _block(port), (number % x, number // x % y, number // (x * y))
    address = port.read(Register.FAULT_ADDRESS) if fault in _HAS_ADDRESS else None
    module = launch.kernel.module
    cause = _CAUSES[fault] + ("" if address is None else f" at address {address:#010x}")
    if fault is Fault.ILLEGAL_INSTRUCTION and (name := module.mnemonic(pc)):
        if name in lacking(config):
            cause += f" ({name}, for which this GPU's config has no hardware)"
        elif BY_NAME[name].whole_warp:
            cause += f" ({name} needs all 32 threads of the warp together)"
    where = f"{module.describe(pc)}, block {block}, thread {thread}"
    error = KernelFault(f"{cause} in kernel {launch.kernel.name}, {where}")
    error.kind, error.kernel, error.address = fault.name.lower(), launch.kernel.name, address
    error.block, error.thread = block, thread
    error.file, error.line = module.source_line(pc) or (None, None)
    return error


def _bus_error(batch: Mapping[int, Launch]) -> KernelFault:
    """An answer on AXI does not say which thread asked."""
    names = list(dict.fromkeys(launch.kernel.name for launch in batch.values()))
    cause = "bus error: the memory answered a read or a write with SLVERR or DECERR"
    error = KernelFault(f"{cause} in kernel {' or '.join(names)}")
    error.kind, error.kernel = Fault.BUS_ERROR.name.lower(), names[0]
    return error


def _launch(port: Port, batch: Mapping[int, Launch]) -> Launch:
    return batch.get(port.read(Register.WARP_ARGUMENTS)) or next(iter(batch.values()))


def _block(port: Port) -> tuple[int, int, int]:
    registers = (Register.WARP_BLOCK_X, Register.WARP_BLOCK_Y, Register.WARP_BLOCK_Z)
    x, y, z = map(port.read, registers)
    return x, y, z


def _timeout(port: Port, config: Config, batch: Mapping[int, Launch], limit: int) -> Timeout:
    warps = sorted(_standing_warps(port, config, batch))
    name = warps[0][2] if warps else next(iter(batch.values())).kernel.name
    lines = [f"kernel {name} did not finish within max_cycles = {limit}"]
    for (block, stand), alike in itertools.groupby(warps, key=lambda warp: (warp[0], warp[3])):
        numbers = [warp[1] for warp in alike]
        lines.append(f"  block {block}, warp{'s' * (len(numbers) > 1)} {_runs(numbers)}: {stand}")
    return Timeout("\n".join(lines))


def _standing_warps(
    port: Port, config: Config, batch: Mapping[int, Launch]
) -> Iterator[tuple[tuple[int, int, int], int, str, str]]:
    """The block, the index, the kernel and a description of each warp that has not exited."""
    for core, warp in itertools.product(range(config.cores), range(config.warps)):
        port.write(Register.WARP_SELECT, PLACE.pack(core=core, warp=warp))
        state = WarpState(port.read(Register.WARP_STATE))
        if state not in _DOING:
            continue
        kernel, block = _launch(port, batch).kernel, _block(port)
        index, pc = port.read(Register.WARP_INDEX), port.read(Register.WARP_PC)
        live, active = port.read(Register.WARP_LIVE), port.read(Register.WARP_ACTIVE)
        active = 0 if state is WarpState.AT_BARRIER else active
        lanes: dict[str, list[int]] = {}
        for lane in (lane for lane in range(WARP_SIZE) if live >> lane & 1):
            if active >> lane & 1:
                doing, at = _DOING[state], pc - 4 * (state is WarpState.AT_WAIT)
            else:
                port.write(Register.WARP_SELECT, PLACE.pack(core=core, warp=warp, lane=lane))
                at = port.read(Register.WARP_THREAD_PC)
                # A thread resumes after its barrier.
                last = kernel.module.before(at)
                waits = kernel.module.mnemonic(last) in ("bar", "bar.any")
                doing, at = (_DOING[WarpState.AT_BARRIER], last) if waits else ("waiting", at)
            lanes.setdefault(f"{doing}, {kernel.module.describe(at)}", []).append(lane)
        parts = [f"lanes {_runs(some)} " * (len(lanes) > 1) + at for at, some in lanes.items()]
        yield block, index, kernel.name, "; ".join(parts)


def _runs(numbers: list[int]) -> str:
    """``[0, 1, 2, 5]`` as ``0-2,5``."""
    groups = itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
