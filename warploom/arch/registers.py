"""What the host sees of the GPU: its registers, and the launch packets that it reads.

To launch, the host writes a packet and the kernel's arguments to DRAM, adds one to the queue's TAIL
(the doorbell), and waits for the interrupt. A queue runs its launches one after the other, and
different queues overlap. The host writes DRAM behind the caches: after it has changed a line that
the GPU may have touched, it writes INVALIDATE, while the GPU is idle, before the next doorbell.
The instruction caches read whole CODE_BLOCK_BYTES.
"""

from enum import Enum, IntEnum, IntFlag

from warploom.arch.records import Record

MAGIC = 0x5741_5250
ADDRESS_BITS = 12
CODE_BLOCK_BYTES = 256
THROTTLE_COST, THROTTLE_BITS = 256, 9


class Register(IntEnum):
    """Byte addresses of the 32-bit registers. RESET returns each to 0, unless stated."""

    IDENTITY = 0x000  # Reads MAGIC.
    CONTROL = 0x004  # Write: Control.
    STATUS = 0x008  # Read: Status.
    MEMORY_END = 0x00C  # Global accesses at this address and above fault.
    MAX_CYCLES = 0x010  # A launch that runs for longer faults with TIMEOUT; 0 is no limit.
    MAX_CYCLES_HIGH = 0x014
    THROTTLE = (
        0x018  # Instructions and array rows of a core in THROTTLE_COST cycles; 0 is no limit.
    )
    MEMORY_BASE = 0x01C  # The AXI address of the GPU's memory, a multiple of 64. RESET keeps it.
    FAULT_KIND = 0x020  # Read: Fault, of the first fault.
    FAULT_PLACE = 0x024  # Read: PLACE. The WARP registers tell the rest.
    FAULT_PC = 0x028
    FAULT_ADDRESS = 0x02C
    WARP_SELECT = 0x040  # Write: PLACE, whose lane counts for WARP_THREAD_PC alone.
    WARP_STATE = 0x044  # Read: WarpState.
    WARP_PC = 0x048  # The instruction that it issued last, or else its first.
    WARP_ACTIVE = 0x04C  # The threads that ran it.
    WARP_LIVE = 0x050  # The threads that have not exited.
    WARP_INDEX = 0x054  # Within its block.
    WARP_BLOCK_X = 0x058
    WARP_BLOCK_Y = 0x05C
    WARP_BLOCK_Z = 0x060
    WARP_ARGUMENTS = 0x064  # Of its launch, which this identifies.
    WARP_THREAD_PC = 0x068  # Where the selected lane resumes, if it is live but not active.


class QueueRegister(IntEnum):
    """Offsets of a queue's registers from ``QUEUE_BASE + QUEUE_STRIDE * queue``."""

    RING = 0x0  # The address of RING_PACKETS packets; packet n is in slot n % RING_PACKETS.
    TAIL = 0x4  # Packets submitted. A write rings the doorbell.
    HEAD = 0x8  # Read: packets finished.


QUEUE_BASE, QUEUE_STRIDE = 0x100, 0x10
RING_PACKETS = 256

#: Counter n of the counter dictionary has its low word at ``COUNTER_BASE + 8 * n``, then its high.
COUNTER_BASE = 0x400


class Control(IntFlag):
    """Actions. After either, the host polls STATUS until READY."""

    RESET = 1  # Resets the whole chip, counters included, once its AXI transactions have ended.
    INVALIDATE = 2  # Empties the L2 and the instruction caches. Only while DONE.


class Status(IntFlag):
    """The interrupt is high while DONE or FAULT is."""

    READY = 1  # No reset or invalidation is under way.
    DONE = 2  # Every queue is empty, and every write has reached DRAM.
    FAULT = 4  # A fault has halted the GPU, and it has drained. Only RESET clears it.


class Fault(Enum):
    """Why a launch stopped. A fetch is an access too, whose address is its PC."""

    NONE = 0
    OUTSIDE_MEMORY = 1
    MISALIGNED = 2
    STACK_OVERFLOW = 3
    ILLEGAL_INSTRUCTION = 4
    ASSERTION = 5
    TRAP = 6
    DEADLOCK = 7
    TIMEOUT = 8
    BAD_LAUNCH = 9  # An empty grid or block, or a block that fits no core.
    BUS_ERROR = 10  # The memory answered a read or a write with SLVERR or DECERR.


class WarpState(Enum):
    """What a warp slot is doing."""

    FREE = 0
    RUNNING = 1
    AT_BARRIER = 2
    AT_WAIT = 3  # For an engine.
    EXITED = 4  # Until its whole block has left.


PLACE = Record(lane=8, warp=8, core=8)

#: A thread finds its 3-D index by multiplying with the reciprocals in its packet.
RECIPROCAL_SHIFT = 20


def reciprocal(divisor: int) -> int:
    """``r`` such that ``n * r >> RECIPROCAL_SHIFT == n // divisor`` for every thread ``n``."""
    return -(-(1 << RECIPROCAL_SHIFT) // divisor)


#: One launch: a 64-byte line, little-endian. Blocks start in order of x, then y, then z.
PACKET = Record(
    entry=32,
    arguments=32,
    grid_x=32,
    grid_y=16,
    grid_z=16,
    block_x=16,
    block_y=16,
    block_z=16,
    threads=16,  # block_x * block_y * block_z
    over_x=32,  # reciprocal(block_x)
    over_xy=32,  # reciprocal(block_x * block_y)
    shared_bytes=32,  # Static and dynamic together, rounded up to 16.
    accumulator_bytes=32,  # Rounded up to 16.
    registers=16,  # Of each thread, a multiple of REGISTER_STEP; 0 stands for SHORT_REGISTERS.
    reserved=176,
)
