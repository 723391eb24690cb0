"""Random programs in machine code: how they are written, run and shrunk."""
