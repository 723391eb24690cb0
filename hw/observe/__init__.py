"""The trace port, counters and debug registers. They listen, and drive nothing."""
