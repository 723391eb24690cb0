"""What a host says to the GPU on an FPGA, over a serial line: 8 data bits, no parity, 1 stop bit.

A request is two little-endian words: an address with the ``Ask`` in its top byte, and a value.
Every request is answered with whole words, and the host waits for them before it sends the next.
"""

from enum import IntEnum

FPGA_CLOCK_HZ = 25_000_000
BAUD = 3_000_000

#: The most global memory that fits an ECP5-85F's block RAM, beside the GPU's own RAMs.
MOST_FPGA_BYTES = 256 * 1024

#: After this many silent cycles the FPGA forgets half a request, so a killed host does no harm.
SILENCE_CYCLES = 1 << 22


class Ask(IntEnum):
    """Memory is addressed in words, from its start. Writes are answered with one word, a zero."""

    READ_REGISTER = 0
    WRITE_REGISTER = 1
    READ_MEMORY = 2  # The value is the number of words, at least 1.
    WRITE_MEMORY = 3  # Likewise; the words follow.
    CLEAR_MEMORY = 4  # Likewise; they become zero.
    #: The lowest line above the stacks that the GPU has written since this was last asked, and in
    #: the upper half of the answer the line after the highest. Only those need to be read back.
    WRITTEN = 5
    MEMORY_BYTES = 6
