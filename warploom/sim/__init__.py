"""Building and running the RTL.

Hardware simulates quickly if it is written like this:

- Make repeated blocks with ``shared(Lane, ...)``, so that they are elaborated and compiled once.
- Gate a block's clock with ``sleeps_when_idle(block)``. Logic is recomputed only when a register
  that feeds it is clocked.
- Use ``resettable(block, reset)`` and not ``ResetInserter``, which does not reach shared blocks.
- Use ``word_select`` and ``bit_select`` and not a wide ``>>``. They become one indexed load.
- Put wide updates under an ``If``, so that they cost nothing in other cycles.
- Work on whole masks and not bit by bit. Up to 64 bits are one instruction of the host.
"""
